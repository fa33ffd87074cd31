// A software rasteriser for a site's point cloud, which is fast without a GPU too.

export class Cloud {
  #canvas = new OffscreenCanvas(1, 1);
  #image = null;
  #depths = null;
  #colours = new Map();

  constructor(bytes) {
    this.count = bytes.byteLength / 15;
    this.xyz = new Float32Array(bytes, 0, this.count * 3);
    this.rgb = new Uint8Array(bytes, this.count * 12);
  }

  /** Two corners of the bounding box, ignoring a `share` of outliers at each end. */
  box(share) {
    const sorted = [0, 1, 2].map((axis) => this.xyz.filter((_, i) => i % 3 === axis).sort());
    return this.count
      ? [share, 1 - share].map((at) => sorted.map((values) => values[Math.floor(at * this.count)]))
      : [];
  }

  /** Shift colours away from the background's, so that pale and dark points both show. */
  #coloursOn(isDark) {
    if (!this.#colours.has(isDark)) {
      const tone = (i) => (isDark ? 48 + 0.8 * this.rgb[i] : 28 + 0.74 * this.rgb[i]);
      const bytes = new Uint8Array(this.count * 4).map((_, i) =>
        i % 4 === 3 ? 255 : tone((i >> 2) * 3 + (i % 4)),
      );
      this.#colours.set(isDark, new Uint32Array(bytes.buffer));
    }
    return this.#colours.get(isDark);
  }

  /** `rows` is a 3x4 projection matrix. Its last row gives the depth for the z-buffer. */
  draw(context, rows, size, { width, height, ratio, theme }) {
    const density = Math.min(ratio, Math.sqrt(2e6 / (width * height)));
    const [across, down] = [Math.ceil(width * density), Math.ceil(height * density)];
    if (this.#image?.width !== across || this.#image.height !== down) {
      Object.assign(this.#canvas, { width: across, height: down });
      this.#image = new ImageData(across, down);
      this.#depths = new Float32Array(across * down);
    }
    const pixels = new Uint32Array(this.#image.data.buffer).fill(0);
    const [depths, colours, xyz] = [this.#depths, this.#coloursOn(theme.isDark), this.xyz];
    const [a, b, c, d, e, f, g, h] = rows
      .slice(0, 2)
      .flat()
      .map((value) => value * density);
    const [p, q, r, s] = rows[2];
    const side = Math.max(Math.round(size * density), 1);
    for (let i = 0; i < this.count; i++) {
      const x = xyz[3 * i],
        y = xyz[3 * i + 1],
        z = xyz[3 * i + 2];
      const w = p * x + q * y + r * z + s;
      const left = (a * x + b * y + c * z + d) / w - side / 2;
      const top = (e * x + f * y + g * z + h) / w - side / 2;
      if (!(w > 0 && left >= 0 && top >= 0 && left < across - side && top < down - side)) continue;
      for (
        let row = 0, start = (top | 0) * across + (left | 0);
        row < side;
        row++, start += across
      ) {
        for (let at = start; at < start + side; at++) {
          if (pixels[at] && depths[at] < w) continue;
          pixels[at] = colours[i];
          depths[at] = w;
        }
      }
    }
    this.#canvas.getContext("2d").putImageData(this.#image, 0, 0);
    context.drawImage(this.#canvas, 0, 0, across / density, down / density);
  }
}

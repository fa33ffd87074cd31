// Reading the replies of the `surface` and `materials` routes.

const ARRAYS = { F32: Float32Array, U32: Uint32Array, U8: Uint8Array };

export function readSurface(bytes) {
  const count = new Uint32Array(bytes, 0, 1)[0];
  return {
    vertices: new Float32Array(bytes, 4, count * 3),
    faces: new Uint32Array(bytes, 4 + count * 12),
  };
}

/** Also gives each corner's `colors` and `uv`, and `runs` of faces that share a `texture`. */
export async function readMaterials(bytes) {
  const start = 8 + new DataView(bytes).getUint32(0, true);
  const header = JSON.parse(new TextDecoder().decode(bytes.slice(8, start)));
  function array(name) {
    const [from, to] = header[name].data_offsets;
    return new ARRAYS[header[name].dtype](bytes.slice(start + from, start + to));
  }
  const [vertices, faces, colors, uv, starts] = ["vertices", "faces", "colors", "uv", "starts"].map(
    array,
  );
  async function run(from, i) {
    const name = `texture.${i}`;
    const texture = header[name] && (await createImageBitmap(new Blob([array(name)])));
    return { from, to: starts[i + 1], texture };
  }
  return {
    vertices,
    faces,
    colors,
    uv,
    runs: await Promise.all([...starts.slice(0, -1)].map(run)),
  };
}

// Vectors of three numbers. A rotation is three of them, its rows.

export const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];

export const cross = (a, b) => [
  a[1] * b[2] - a[2] * b[1],
  a[2] * b[0] - a[0] * b[2],
  a[0] * b[1] - a[1] * b[0],
];

export const scaled = (a, factor) => a.map((value) => value * factor);

export const sum = (...vectors) =>
  [0, 1, 2].map((i) => vectors.reduce((total, a) => total + a[i], 0));

/** Rotate `a` about the unit vector `axis`. */
export function rotated(a, axis, angle) {
  const [cos, sin] = [Math.cos(angle), Math.sin(angle)];
  return sum(scaled(a, cos), scaled(cross(axis, a), sin), scaled(axis, dot(axis, a) * (1 - cos)));
}

// Shading normals for meshes whose faces may be wound either way.

const CREASE_COSINE = 0.8;
const MAX_NEIGHBOURS = 48;

/** Return, for each corner of each face, its position and then its normal. Creases stay sharp. */
export function vertexBuffer(vertices, faces) {
  const flat = faceNormals(vertices, faces);
  const around = Array.from({ length: vertices.length / 3 }, () => []);
  for (const [corner, vertex] of faces.entries()) around[vertex].push(corner - (corner % 3));
  const corners = new Float32Array(faces.length * 6);
  faces.forEach((vertex, corner) => {
    const own = corner - (corner % 3);
    for (let axis = 0; axis < 3; axis++) corners[corner * 6 + axis] = vertices[vertex * 3 + axis];
    for (const other of around[vertex].length > MAX_NEIGHBOURS ? [own] : around[vertex]) {
      const cosine =
        flat[own] * flat[other] + flat[own + 1] * flat[other + 1] + flat[own + 2] * flat[other + 2];
      if (Math.abs(cosine) < CREASE_COSINE) continue;
      for (let axis = 0; axis < 3; axis++)
        corners[corner * 6 + 3 + axis] += cosine * flat[other + axis];
    }
  });
  return corners;
}

function faceNormals(vertices, faces) {
  const normals = new Float32Array(faces.length);
  for (let face = 0; face < faces.length; face += 3) {
    const edge = (corner, axis) =>
      vertices[faces[face + corner] * 3 + axis] - vertices[faces[face] * 3 + axis];
    const normal = [1, 2, 0].map(
      (a) => edge(1, a) * edge(2, (a + 1) % 3) - edge(1, (a + 1) % 3) * edge(2, a),
    );
    const length = Math.hypot(...normal) || 1;
    for (let axis = 0; axis < 3; axis++) normals[face + axis] = normal[axis] / length;
  }
  return normals;
}

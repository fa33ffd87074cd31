// Draws a mesh, shaded in grey, with WebGL. The camera has x right, y down and z forward.

import { vertexBuffer } from "./normals.js";

export const DISTANCE = 4;

const VERTEX = `#version 300 es
uniform mat3 camFromModel;
uniform vec2 focal, shift;
layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
out vec3 viewPosition, viewNormal;
void main() {
  viewPosition = camFromModel * position + vec3(0, 0, ${DISTANCE});
  viewNormal = camFromModel * normal;
  float depth = (viewPosition.z - ${DISTANCE}.0) / 2.0;
  gl_Position = vec4((focal * viewPosition.xy + shift * viewPosition.z) * vec2(1, -1), depth * ${DISTANCE}.0, viewPosition.z);
}`;

const FRAGMENT = `#version 300 es
precision highp float;
in vec3 viewPosition, viewNormal;
out vec4 colour;
void main() {
  vec3 eye = normalize(-viewPosition);
  vec3 n = normalize(viewNormal);
  vec3 face = cross(dFdx(viewPosition), dFdy(viewPosition));
  n *= dot(n, face) * dot(face, eye) < 0.0 ? -1.0 : 1.0;
  vec3 key = normalize(vec3(-0.45, -0.65, -0.6));
  vec3 light = mix(vec3(0.09, 0.09, 0.10), vec3(0.20, 0.22, 0.25), 0.5 - 0.5 * n.y)
    + vec3(0.50, 0.48, 0.44) * max(dot(n, key), 0.0)
    + vec3(0.05, 0.07, 0.09) * max(dot(n, normalize(vec3(0.8, 0.1, -0.5))), 0.0)
    + 0.07 * pow(max(dot(n, normalize(key + eye)), 0.0), 40.0);
  colour = vec4(pow(light, vec3(0.52)), 1);
}`;

/** Parse the reply of the `surface` route. */
export function readSurface(bytes) {
  const count = new Uint32Array(bytes, 0, 1)[0];
  return {
    vertices: new Float32Array(bytes, 4, count * 3),
    faces: new Uint32Array(bytes, 4 + count * 12),
  };
}

/** Return `draw(rotation, focal, shift)`, in half canvas sides; or null if there is no WebGL. */
export function meshRenderer(canvas, { vertices, faces }, signal) {
  const gl = canvas.getContext("webgl2");
  if (!gl) return null;
  const program = gl.createProgram();
  for (const [type, source] of [
    [gl.VERTEX_SHADER, VERTEX],
    [gl.FRAGMENT_SHADER, FRAGMENT],
  ]) {
    const shader = gl.createShader(type);
    gl.shaderSource(shader, source);
    gl.compileShader(shader);
    gl.attachShader(program, shader);
  }
  gl.linkProgram(program);
  gl.useProgram(program);
  gl.bindBuffer(gl.ARRAY_BUFFER, gl.createBuffer());
  gl.bufferData(gl.ARRAY_BUFFER, vertexBuffer(vertices, faces), gl.STATIC_DRAW);
  for (const attribute of [0, 1]) {
    gl.enableVertexAttribArray(attribute);
    gl.vertexAttribPointer(attribute, 3, gl.FLOAT, false, 24, 12 * attribute);
  }
  gl.enable(gl.DEPTH_TEST);
  // A browser allows a page only a few contexts, and is slow to collect those left behind.
  signal.addEventListener("abort", () =>
    setTimeout(() => gl.getExtension("WEBGL_lose_context")?.loseContext(), 2000),
  );
  const uniform = (name) => gl.getUniformLocation(program, name);
  return (rotation, focal, shift) => {
    gl.viewport(0, 0, canvas.width, canvas.height);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
    gl.uniformMatrix3fv(uniform("camFromModel"), true, rotation.flat());
    gl.uniform2fv(uniform("focal"), focal);
    gl.uniform2fv(uniform("shift"), shift);
    gl.drawArrays(gl.TRIANGLES, 0, faces.length);
  };
}

// Draws a mesh with WebGL, grey or in its materials. The camera has x right, y down and z forward.

import { vertexBuffer } from "./normals.js";

export const DISTANCE = 4;

const VERTEX = `#version 300 es
uniform mat3 camFromModel;
uniform vec2 focal, shift;
layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 2) in vec3 cornerTint;
layout(location = 3) in vec2 cornerUv;
out vec3 viewPosition, viewNormal, tint;
out vec2 uv;
void main() {
  tint = cornerTint;
  uv = vec2(cornerUv.x, 1.0 - cornerUv.y);
  viewPosition = camFromModel * position + vec3(0, 0, ${DISTANCE});
  viewNormal = camFromModel * normal;
  float depth = (viewPosition.z - ${DISTANCE}.0) / 2.0;
  gl_Position = vec4((focal * viewPosition.xy + shift * viewPosition.z) * vec2(1, -1), depth * ${DISTANCE}.0, viewPosition.z);
}`;

const FRAGMENT = `#version 300 es
precision highp float;
uniform sampler2D image;
uniform float brightness;
in vec3 viewPosition, viewNormal, tint;
in vec2 uv;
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
  colour = vec4(pow(light, vec3(0.52)) * brightness * tint * texture(image, uv).rgb, 1);
}`;

/** The grey shading is darker than white, and would dull every colour. */
const BRIGHTENING = 1.3;
const WHITE = new ImageData(new Uint8ClampedArray([255, 255, 255, 255]), 1);

/**
 * Return null if there is no WebGL. `load(surface)` takes what `surfaces.js` reads, and
 * `draw(rotation, focal, shift)` its last two in half canvas sides.
 */
export function meshRenderer(canvas, signal) {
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
  gl.enable(gl.DEPTH_TEST);
  // A browser allows a page only a few contexts, and is slow to collect those left behind.
  signal.addEventListener("abort", () =>
    setTimeout(() => gl.getExtension("WEBGL_lose_context")?.loseContext(), 2000),
  );
  const uniform = (name) => gl.getUniformLocation(program, name);
  let drawnRuns = [];

  function upload(data, type, stride, sizes) {
    gl.bindBuffer(gl.ARRAY_BUFFER, gl.createBuffer());
    gl.bufferData(gl.ARRAY_BUFFER, data, gl.STATIC_DRAW);
    for (const [i, [location, size]] of Object.entries(sizes).entries()) {
      gl.enableVertexAttribArray(+location);
      gl.vertexAttribPointer(+location, size, type, true, stride, 12 * i);
    }
  }
  function textureOf(image) {
    const texture = gl.createTexture();
    gl.bindTexture(gl.TEXTURE_2D, texture);
    gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA, gl.RGBA, gl.UNSIGNED_BYTE, image ?? WHITE);
    gl.generateMipmap(gl.TEXTURE_2D);
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, gl.LINEAR_MIPMAP_LINEAR);
    return texture;
  }

  function load({ vertices, faces, colors = null, uv = null, runs = null }) {
    upload(vertexBuffer(vertices, faces), gl.FLOAT, 24, { 0: 3, 1: 3 });
    gl.vertexAttrib3f(2, 1, 1, 1);
    if (colors) upload(colors, gl.UNSIGNED_BYTE, 0, { 2: 3 });
    if (uv) upload(uv, gl.FLOAT, 0, { 3: 2 });
    gl.uniform1f(uniform("brightness"), colors ? BRIGHTENING : 1);
    drawnRuns = (runs ?? [{ from: 0, to: faces.length / 3 }]).map((run) => ({
      ...run,
      texture: textureOf(run.texture),
    }));
  }
  function draw(rotation, focal, shift) {
    gl.viewport(0, 0, canvas.width, canvas.height);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
    gl.uniformMatrix3fv(uniform("camFromModel"), true, rotation.flat());
    gl.uniform2fv(uniform("focal"), focal);
    gl.uniform2fv(uniform("shift"), shift);
    for (const { from, to, texture } of drawnRuns) {
      gl.bindTexture(gl.TEXTURE_2D, texture);
      gl.drawArrays(gl.TRIANGLES, 3 * from, 3 * (to - from));
    }
  }
  return { load, draw };
}

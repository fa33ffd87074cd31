// The files of a query: what they are, and how they are sent. It is plain data, so it can be kept.

import { checkSize, link } from "../api.js";
import { go } from "../state.js";

const MAX_PICTURES = 15;
const SIDE_SUFFIXES = [".bin", ".mtl"];
const NAMES_SIDE_FILES = [".obj", ".gltf", ".glb", ".dae", ".ply", ".fbx", ".3ds"];
export const FILE_FAULTS = ["bad_input", "too_large", "missing_extra"];

/**
 * A picture is `{ file, crop, tap }`, the sketch `{ strokes, file }` and the mesh `{ file, sides }`.
 * A part `isNew` until the service has answered with it.
 */
export const emptyQuery = () => ({ pictures: [], sketch: null, mesh: null });

const endsIn = (suffixes) => (file) =>
  suffixes.some((suffix) => file.name.toLowerCase().endsWith(suffix));

/**
 * Pictures that come together with an OBJ, a glTF or the like are its textures.
 * Returns what the user should be told of files that were left out.
 */
export function addFiles(query, files, info) {
  const held = [...query.pictures, query.mesh].filter(Boolean).map(({ file }) => file);
  try {
    checkSize([...held, ...files], info);
  } catch (error) {
    return [error.message];
  }
  const [mesh, ...others] = files.filter(endsIn(info.mesh_suffixes));
  let rest = files.filter((file) => !endsIn(info.mesh_suffixes)(file));
  if (mesh) query.mesh = { file: mesh, sides: [], isNew: true };
  const mayHaveSides = query.mesh && endsIn(NAMES_SIDE_FILES)(query.mesh.file);
  if (mayHaveSides && (mesh || rest.some(endsIn(SIDE_SUFFIXES)))) {
    query.mesh.sides.push(...rest);
    rest = [];
  }
  const room = MAX_PICTURES - query.pictures.length;
  for (const file of rest.slice(0, room))
    query.pictures.push({ file, crop: null, tap: null, isNew: true });
  return [
    others.length && `A search takes one mesh, so only ${mesh.name} is used.`,
    rest.length > room && `A search takes ${MAX_PICTURES} pictures and a sketch at most.`,
  ].filter(Boolean);
}

export function removePart(query, part) {
  query.pictures = query.pictures.filter((picture) => picture !== part);
  for (const name of ["sketch", "mesh"]) if (query[name] === part) query[name] = null;
}

/** The parts to send, each under a name by which an error can be traced to it. */
function sentParts({ pictures, sketch, mesh }, isExact) {
  const images = [...pictures, !isExact && sketch].filter((part) => part?.file);
  const named = images.map((part, i) => ({ part, field: "images", name: `picture ${i + 1}` }));
  if (mesh && !(isExact && images.length))
    named.push({ part: mesh, field: "mesh", name: `mesh.${mesh.file.name.split(".").at(-1)}` });
  return named;
}

/** The query's files, as a form's fields. Identifying takes photos or else a mesh, and no sketch. */
export const uploads = (query, isExact) =>
  sentParts(query, isExact).flatMap(({ part, field, name }) => [
    [field, new File([part.file], name)],
    ...(part.sides ?? []).map((file) => ["side_files", file]),
    ...(field === "images" ? [["crops", part.crop?.join() ?? "all"]] : []),
    ...(field === "images" && isExact ? [["taps", part.tap?.join() ?? "none"]] : []),
  ]);

export function markAccepted(query, isExact) {
  for (const { part } of sentParts(query, isExact)) part.isNew = false;
}

/**
 * Take out of the query whatever the service refused, so that it cannot spoil the next search.
 * Returns the reason, or null if no file is to blame.
 */
export function dropRefused(query, isExact, error) {
  if (!FILE_FAULTS.includes(error.code)) return null;
  const sent = sentParts(query, isExact);
  const named = sent.find(({ name }) => error.message.startsWith(`${name}: `));
  const blamed = (named ? [named] : sent.filter(({ part }) => part.isNew)).map(({ part }) => part);
  if (!blamed.length) return null;
  const names = blamed.map(({ file }) => file.name).join(", ");
  const reason = `${names}: ${error.message.slice(named ? named.name.length + 2 : 0)}`;
  const [first] = blamed;
  if (named && (first.crop || first.tap) && !first.isNew) {
    Object.assign(first, { crop: null, tap: null });
    return `${reason}. The whole picture is used instead.`;
  }
  for (const part of blamed) {
    if (part === query.sketch) part.file = null;
    else removePart(query, part);
  }
  return `${reason}. It is left out of the search.`;
}

/** For other pages: what is dropped there starts a new search. */
export const searchOnDrop = (collection) => ({
  hint: "Drop pictures or a mesh to search",
  take: (files) => go(link(["search", collection.name]), { files }),
});

// The query being built. It outlives the page, so that going back finds it as it was.

import { displayUrl, link } from "../api.js";
import { toast } from "../toast.js";

const MAX_PICTURES = 16;
const SIDE_SUFFIXES = [".bin", ".mtl"];

export const query = {
  /** Each is `{ file, crop, shown }`; `shown` promises an address for an `img`. */
  pictures: [],
  /** While the pad is open, `{ strokes, file }`. */
  sketch: null,
  /** `{ file, sides }`. */
  mesh: null,
  /** The last answer, and what it answered. */
  answer: null,
};

export function addFiles(files, info) {
  const endsIn = (suffixes) => (file) =>
    suffixes.some((suffix) => file.name.toLowerCase().endsWith(suffix));
  const [isMesh, isSide] = [endsIn(info.mesh_suffixes), endsIn(SIDE_SUFFIXES)];
  const meshes = files.filter(isMesh);
  if (meshes.length) query.mesh = { file: meshes[0], sides: files.filter(isSide) };
  if (meshes.length > 1) toast(`A search takes one mesh, so only ${meshes[0].name} is used.`);
  const pictures = files.filter((file) => !isMesh(file) && !(meshes.length && isSide(file)));
  const room = MAX_PICTURES - 1 - query.pictures.length;
  if (pictures.length > room)
    toast(`A search takes ${MAX_PICTURES - 1} pictures and a sketch at most.`);
  for (const file of pictures.slice(0, room)) {
    const fits = file.size <= info.max_upload_bytes;
    query.pictures.push({
      file,
      crop: null,
      shown: fits ? displayUrl(file).catch(() => null) : Promise.resolve(null),
    });
  }
  query.answer = null;
}

export function removePicture(picture) {
  query.pictures = query.pictures.filter((other) => other !== picture);
  picture.shown.then((url) => url && URL.revokeObjectURL(url));
}

export function clearQuery() {
  query.pictures.forEach(removePicture);
  Object.assign(query, { sketch: null, mesh: null, answer: null });
}

/** The query's files, as a form's fields. */
export function uploads() {
  const pictures = [...query.pictures, query.sketch].filter((picture) => picture?.file);
  return [
    ...pictures.flatMap(({ file, crop }) => [
      ["images", file],
      ["crops", crop?.join() ?? "all"],
    ]),
    ...(query.mesh
      ? [["mesh", query.mesh.file], ...query.mesh.sides.map((file) => ["side_files", file])]
      : []),
  ];
}

/** For other pages: what is dropped there starts a new search. */
export const searchOnDrop = (info, collection) => ({
  hint: "Drop pictures or a mesh to search",
  take(files) {
    clearQuery();
    addFiles(files, info);
    location.hash = link(["search", collection.name]);
  },
});

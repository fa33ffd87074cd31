// A site's layers as a tree of clusters.

export const COLOURS = [
  "#1c9cb3",
  "#f08c2e",
  "#8a6cf0",
  "#3fae5a",
  "#e8609c",
  "#4c86f0",
  "#cfa70e",
  "#b0714a",
];

/**
 * Return the layers, coarsest first. A cluster has its `layer`, `index`, `parent`, `children`,
 * representative `photo`, all its `photos`, and a `colour`. Each photo is given its `clusters`.
 */
export function buildTree(plan) {
  const layers = [];
  for (const [layer, { representatives, parents }] of plan.layers.entries()) {
    const clusters = representatives.map((place, index) => {
      const parent = layers.at(-1)?.[parents[index]];
      const colour = COLOURS[index % COLOURS.length];
      const cluster = {
        layer,
        index,
        parent,
        colour,
        photo: plan.photos[place],
        children: [],
        photos: [],
      };
      parent?.children.push(cluster);
      return cluster;
    });
    layers.push(clusters);
  }
  for (const leaf of layers.at(-1)) {
    leaf.photo.clusters = ancestry(leaf);
    for (const cluster of leaf.photo.clusters) cluster.photos.push(leaf.photo);
  }
  return layers;
}

/** From the whole site down to this cluster. */
export const ancestry = (cluster) => (cluster ? [...ancestry(cluster.parent), cluster] : []);

/** The clusters into which this one first splits. */
export const partsOf = (cluster) =>
  cluster.children.length === 1 ? partsOf(cluster.children[0]) : cluster.children;

/** The layer by which things are coloured: the one that the panel shows. */
export const colouringLayer = (focus) => partsOf(focus)[0]?.layer ?? focus.layer;

export const isWithin = (photo, cluster) => photo.clusters[cluster.layer] === cluster;

/**
 * Name a cluster in a link by its representative and its size. Its place in a layer would name
 * other photos once the site has been clustered again.
 */
export const keyOf = (cluster) => cluster.parent && `${cluster.photo.id}-${cluster.photos.length}`;

/** Return the cluster of that photo that is nearest in size, and whether it has that very size. */
export function clusterAt(plan, key) {
  const [id, size] = key.split("-");
  const photo = plan.photos.find((one) => one.id === id);
  if (!photo || !(Number(size) > 0)) return { cluster: null, isSame: false };
  const gap = (cluster) => Math.abs(Math.log(cluster.photos.length / Number(size)));
  const cluster = photo.clusters.reduce((best, one) => (gap(one) < gap(best) ? one : best));
  return { cluster, isSame: gap(cluster) === 0 };
}

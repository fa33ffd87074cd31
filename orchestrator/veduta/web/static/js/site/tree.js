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

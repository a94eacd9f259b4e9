// The data of one model or diff, with its numbers turned into references.
//
// A scene is one graph. Its items form a tree: a box is a node, an input, an output or a lone tensor, and a group is a
// layer, a stack of repeats, a fold or the root.

import { byId, largest } from "./elements.js";

/** @import { FactRow, Heat, Item, ItemPlace, Mark, ModelData } from "./types.js" */
/** @import { Scene, SceneData, Sections, View, Weight } from "./types.js" */

/** @type {View[]} The page opens on the first that it has. */
export const VIEWS = ["graph", "run", "map", "weights"];

export class Model {
  /** @param {ModelData} data */
  constructor(data) {
    this.names = data.names;
    this.isDiff = Boolean(data.verdict);
    this.hasGraph = data.hasGraph;
    this.totals = data.totals;
    this.ops = data.ops;
    this.sections = data.sections;
    this.summary = data.summary ?? [];
    this.steps = data.steps ?? [];
    this.unmarked = data.unmarked;
    this.heatOf = data.heatOf;
    this.map = data.map;
    this.sideBySide = data.sideBySide;
    this.run = data.run;
    this.scenes = data.scenes.map((scene, index) => linkScene(scene, index, this.isDiff && !data.isOneSided));
    this.groups = this.scenes.flatMap((scene) => scene.items.filter((item) => item.children));
    this.weights = /** @type {Weight[]} */ (data.weights);
    this.weights.forEach((row, index) => this.linkWeight(row, index));
    /** @param {(Item | Weight)[]} things */
    const hottest = (things) =>
      things.filter((thing) => thing.heat?.[0]).sort((a, b) => b.heat[0] - a.heat[0])[0]?.heat;
    this.topHeat = hottest(this.scenes.flatMap((scene) => scene.items));
    this.topWeightHeat = hottest(this.weights);
    const hasMap = this.map && this.weights.length + this.sideBySide.length > 0;
    const has = { graph: this.hasGraph, run: this.run, map: hasMap, weights: this.weights.length || !this.hasGraph };
    this.views = VIEWS.filter((view) => has[view]);
  }

  /** @param {Weight} row @param {number} index */
  linkWeight(row, index) {
    row.index = index;
    row.items = row.boxes.map((place) => this.item(place));
    row.layer = row.items.flatMap(ancestorsOf).find((group) => group.kind === "layer");
    for (const item of row.items) {
      item.weights ??= [];
      item.weights.push(row);
    }
  }

  /** @param {number[]} place */
  item([scene, index]) {
    return this.scenes[scene]?.items[index];
  }

  /**
   * What the panel says of an item, by title. It is parsed when first needed.
   * @param {Item} item
   * @returns {Sections}
   */
  sectionsOf(item) {
    this.sections ??= JSON.parse(byId("sections").textContent);
    const sections = this.sections[item.scene.index][item.index];
    if (item.children) return sections;
    const [op, name] = item.face;
    /** @type {FactRow[]} */
    const fromFace = [
      ["name", name],
      ["op", op],
    ];
    return { "": fromFace, ...sections };
  }

  get root() {
    return this.scenes[0].root;
  }
}

/**
 * In place, since a scene may have tens of thousands of items.
 * @param {SceneData} data
 * @param {number} index
 * @param {boolean} isDiff
 */
function linkScene(data, index, isDiff) {
  const scene = /** @type {Scene} */ (/** @type {unknown} */ (data));
  scene.index = index;
  scene.root = scene.items[data.root];
  scene.root.isOpen = true;
  scene.items.forEach((item, at) => {
    item.scene = scene;
    item.index = at;
    if (!item.children) return;
    // A group that only one model has is not said to have grown from nothing.
    if (!isDiff || ["added", "removed"].includes(item.mark)) {
      for (const pair of [item.nodes, item.parameters]) pair.fill(largest(pair));
    }
    item.children = data.items[at].children.map((child) => scene.items[child]);
    for (const child of item.children) child.parent = item;
  });
  return scene;
}

/** @param {Item} item @returns {ItemPlace} */
export const placeOf = (item) => [item.scene.index, item.index];

/**
 * The nearest first.
 * @param {Item} item
 */
export function ancestorsOf(item) {
  const found = [];
  for (let group = item.parent; group; group = group.parent) found.push(group);
  return found;
}

/** @param {Item} item @param {Item} group */
export const isWithin = (item, group) => item === group || ancestorsOf(item).includes(group);

/** @param {Item} group */
export const innerGroups = (group) => group.children.filter((child) => child.children);

/** @param {Item} group @returns {Item[]} */
export const descendantsOf = (group) =>
  group.children.flatMap((child) => (child.children ? [child, ...descendantsOf(child)] : [child]));

/**
 * The item itself, or the closed group that hides it.
 * @param {Item} item
 */
export const shownFor = (item) => ancestorsOf(item).findLast((group) => !group.isOpen) ?? item;

/** @param {Item} group @param {boolean} isOpen */
export function setOpen(group, isOpen) {
  group.isOpen = isOpen;
  for (let outer = group; outer; outer = outer.parent) outer.isMeasured = false;
}

/**
 * The boxes outside an item that it reads, and those that read it. One has a mark only if all its arrows
 * have that mark: with an old arrow and a new one, it is a neighbour in both models.
 * @param {Item} item
 */
export function neighboursOf(item) {
  const inside = new Set((item.children ? descendantsOf(item) : [item]).map((member) => member.index));
  /** @type {Map<Item, Mark | undefined>} */
  const sources = new Map();
  /** @type {Map<Item, Mark | undefined>} */
  const users = new Map();
  /** @param {Map<Item, Mark | undefined>} found @param {number} index @param {Mark} [mark] */
  const add = (found, index, mark) => {
    const box = item.scene.items[index];
    found.set(box, found.has(box) && found.get(box) !== mark ? undefined : mark);
  };
  for (const [source, user, mark] of item.scene.arrows) {
    if (item.children && inside.has(source) && inside.has(user)) continue;
    if (inside.has(user)) add(sources, source, mark);
    if (inside.has(source)) add(users, user, mark);
  }
  return { sources, users };
}

/**
 * The fewest items that stand for some boxes: a group stands for them if it was added or removed with them.
 * @param {Item[]} boxes
 */
export function coverOf(boxes) {
  /** @type {Map<Item, number>} */
  const counts = new Map();
  for (const group of boxes.flatMap(ancestorsOf)) counts.set(group, (counts.get(group) ?? 0) + 1);
  /** @param {Item} group */
  const isWhole = (group) =>
    group.parent && group.mark !== "changed" && group.size > 1 && counts.get(group) === group.size;
  return [...new Set(boxes.map((box) => ancestorsOf(box).findLast(isWhole) ?? box))];
}

/**
 * From 0 to 1, against the largest error. Unrelated values lie √2 apart, and nothing counts as worse than that.
 * An error that has no size, such as a new NaN, counts as the worst.
 * @param {Heat} heat
 * @param {Heat} top
 */
export function heatShare([size], top) {
  if (size === null) return 1;
  if (size === 0) return 0;
  return Math.min(1, size / Math.min(top[0], Math.SQRT2));
}

/** @param {{ heat?: Heat }} thing */
export const heatSize = (thing) => (thing.heat ? (thing.heat[0] ?? Number.MAX_VALUE) : -1);

/** @typedef {{ heat?: Heat, size?: number, rank?: number }} Changed */

/** @param {Changed} a @param {Changed} b */
export const byChange = (a, b) =>
  heatSize(b) - heatSize(a) || (a.rank ?? 0) - (b.rank ?? 0) || (b.size ?? 1) - (a.size ?? 1);

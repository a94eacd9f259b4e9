// Which groups are open at first.

import { READING_ZOOM } from "./camera.js";
import { layOut } from "./geometry.js";
import { byChange, heatSize, innerGroups, setOpen } from "./model.js";

/** @import { Camera } from "./camera.js" */
/** @import { Model } from "./model.js" */
/** @import { Item } from "./types.js" */

const MOST_FIRST_BOXES = 36;

/**
 * Open the top of the tree, as far as the window can show it legibly.
 * @param {Item} root
 * @param {Model} model
 * @param {Camera} camera
 */
export function openTopOfGraph(root, model, camera) {
  for (const item of root.scene.items) if (item.isOpen && item.parent) setOpen(item, false);
  /** @type {Set<Item>} */
  const tried = new Set();
  for (;;) {
    const untried = layOut(root, model).filter((item) => !tried.has(item));
    const group = mostWorthOpening(untried, model);
    const leastZoom = Math.min(READING_ZOOM, camera.zoomToFit(root));
    if (!group) return;
    tried.add(group);
    setOpen(group, true);
    const fits = layOut(root, model).length <= MOST_FIRST_BOXES && camera.zoomToFit(root) >= leastZoom;
    if (!fits && !isMostOfScene(group)) setOpen(group, false);
  }
}

/** @param {Item} group */
const isAllThereIs = (group) =>
  group.parent.children.every((sibling) => sibling === group || !(sibling.children || sibling.kind === "node"));

/** @param {Item} group */
const isHottest = (group) => Boolean(group.heat) && heatSize(group) >= heatSize(group.scene.root);

/** @param {Item} group */
const isNumbered = (group) => group.kind === "layer" && /\d$/.test(group.name);

/**
 * Such a layer says nothing while it is closed, so it opens even if that takes scrolling.
 * @param {Item} group
 */
function isMostOfScene(group) {
  const isWrapper = !isNumbered(group) && group.children.some((child) => child.children);
  return group.kind === "layer" && (isAllThereIs(group) || (isWrapper && group.size > (group.scene.root.size * 2) / 3));
}

/**
 * Those that lead to a change come first, and then the largest. Repeats stay stacked, and alike.
 * @param {Item[]} items
 * @param {Model} model
 */
function mostWorthOpening(items, model) {
  /** @param {Item} group */
  const isWorthIt = (group) => {
    if (group.kind === "stack" || ["added", "removed"].includes(group.mark)) return false;
    const marked = group.parent.children.filter((sibling) => sibling.mark);
    if (group.mark && (marked.length === 1 || isHottest(group)) && group.size > 1) return true;
    const holdsLayers = group.children.some((child) => ["layer", "stack"].includes(child.kind));
    const isRelevant = group.mark || !(model.isDiff && group.scene.root.mark);
    return group.kind === "layer" && (isAllThereIs(group) || (holdsLayers && isRelevant && !isNumbered(group)));
  };
  /** @param {Item} a @param {Item} b */
  const bySize = (a, b) => b.size - a.size;
  return items
    .filter((item) => item.children && !item.isOpen && isWorthIt(item))
    .sort(model.isDiff ? byChange : bySize)[0];
}

/**
 * For a file of weights: open layers, the outer first, while the outline stays short.
 * @param {Item} root
 */
export function openTopOfOutline(root) {
  const waiting = innerGroups(root);
  let count = waiting.length;
  for (const group of waiting) {
    const inner = innerGroups(group);
    if (group.kind === "stack" || isNumbered(group) || !inner.length || count + inner.length > MOST_FIRST_BOXES / 2)
      continue;
    setOpen(group, true);
    count += inner.length;
    waiting.push(...inner);
  }
}

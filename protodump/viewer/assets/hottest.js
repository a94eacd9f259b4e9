// The change that the reader should see first, and the way down to it.

import { byChange, setOpen } from "./model.js";

/** @import { Model } from "./model.js" */
/** @import { Item } from "./types.js" */

/**
 * Of the closed items: the one with the largest error, or else the largest that is marked.
 * @param {Item[]} items
 * @returns {Item | undefined}
 */
export const mostChanged = (items) => items.filter((item) => item.mark && !item.isOpen).sort(byChange)[0];

/**
 * The items that hold the largest error or, without one, all the changes. The outermost comes first.
 * @param {Item} group
 * @returns {Item[]}
 */
function wayDown(group) {
  const marked = group.children.filter((child) => child.mark).sort(byChange);
  if (!marked[0]?.heat && marked.length !== 1) return [];
  const [next] = marked;
  const isEnd = !next.children || next.kind === "stack" || ["added", "removed"].includes(next.mark);
  return isEnd ? [next] : [next, ...wayDown(next)];
}

/**
 * However small the window is. A cause is shown by its own layer, and another change by the repeat that it lies in.
 * @param {Item} root
 * @param {Model} model
 */
export function openDownToChange(root, model) {
  const way = wayDown(root);
  const layers = way.filter((item) => ["layer", "stack"].includes(item.kind));
  const hasCause = root.heat && model.steps.some((step) => step.isCause);
  const repeat = hasCause ? undefined : layers.find((layer) => /\d$/.test(layer.name));
  const goal = repeat ?? layers.at(-1) ?? way.at(-1);
  for (const group of way.slice(0, way.indexOf(goal))) setOpen(group, true);
}

// The shapes beside the lines. One that changed is shortened around the change, and never through it.

import { byId, clamp, textWidth } from "./elements.js";
import { shortName, shortType } from "./words.js";

/** @import { Item, Label, Point } from "./types.js" */

const LABEL_FONT = "11px";
const LABEL_GAP = 7;
// How far a label may stick out of its frame, and how far the frame grows for one that changed.
const OVERHANG = 30;
const MOST_OVERHANG = 260;
const LEAST_TURN = 14;
// A dimension may be a formula, such as Min(32, seq).
const BETWEEN_DIMS = /,(?![^(]*\))/;

/**
 * From the longest to the shortest: [batch,8,32] → [batch,8,16], then [batch,8,32→16], then […,32→16].
 * @param {string} whole
 */
function formsOfChange(whole) {
  const [, oldType, oldShape, newType, newShape] = whole.match(/^(\w*)(?:\[([^\]]*)\])? → (\w*)\[([^\]]*)\]$/) ?? [];
  if (newShape === undefined) return [whole];
  const after = newShape.split(BETWEEN_DIMS);
  const before = oldShape?.split(BETWEEN_DIMS) ?? after;
  const types = oldType === newType ? newType : `${oldType} → ${newType}`;
  /** @param {string[]} dims @param {number} letters */
  const cut = (dims, letters) =>
    dims.map((dim) => (before.includes(dim) && after.includes(dim) ? shortName(dim, letters) : dim));
  if (before.length !== after.length)
    return [whole, `${oldType}[${cut(before, 1)}] → ${newType}[${cut(after, 1)}]`];
  const merged = after.map((dim, at) => (dim === before[at] ? dim : `${before[at]}→${dim}`));
  const changes = merged.map((dim) => (dim.includes("→") ? dim : "…")).join(",");
  const shapes = [merged, cut(merged, 3), cut(merged, 1), changes.replace(/…(,…)+/g, "…")];
  return [whole, ...shapes.map((shape) => `${types}[${shape}]`), ...(oldShape === undefined ? [types] : [])];
}

/** @param {string} whole @param {number} room @param {string} font */
export function shortLabel(whole, room, font) {
  if (!whole.includes(" → ")) return shortType(whole, room, font);
  return [...formsOfChange(whole), "changed"].find((text) => textWidth(text, font) <= room) ?? "";
}

/**
 * Where lines leave a row's children, from left to right. Each has the shapes of the values that leave there.
 * @param {Item} group
 * @param {Point[]} points
 * @returns {{ row: number, x: number, shapes: Set<string | undefined>, turnsRight: boolean }[]}
 */
function outletsOf(group, points) {
  const outlets = new Map();
  for (const link of group.links) {
    const { item, row, x: middle } = points[link.route[0]];
    if (!item) continue;
    const x = middle + (item.isOpen ? item.exits[link.exit ?? 0] : 0);
    const key = `${row} ${x}`;
    if (!outlets.has(key)) outlets.set(key, { row, x, shapes: new Set(), turnsRight: true });
    const outlet = outlets.get(key);
    const next = points[link.route[1]];
    const origins = item.children ? link.origins?.map((origin) => group.scene.items[origin]) : [item];
    for (const shape of origins?.map((origin) => origin.edge) ?? [undefined]) outlet.shapes.add(shape);
    outlet.turnsRight &&= next.x + (next.item?.isOpen ? next.item.entries[link.entry ?? 0] : 0) > x + LEAST_TURN;
  }
  return [...outlets.values()].sort((a, b) => a.row - b.row || a.x - b.x);
}

/**
 * Each goes on the side that its lines do not turn to, and gets only the room between the last label and the next
 * line, so none prints over another. What leaves the last row is labelled outside the group.
 * @param {Item} group
 * @param {Point[]} points
 * @param {{ left: number, right: number }} frame
 */
export function edgeLabels(group, points, frame) {
  /** @type {Label[]} */
  const labels = [];
  const outlets = outletsOf(group, points).filter(({ row }) => row < group.rows.length - 2);
  const spare = group.parent ? OVERHANG : (byId("canvas").clientWidth - (frame.right - frame.left)) / 2;
  let taken = -Infinity;
  outlets.forEach(({ row, x, shapes, turnsRight }, at) => {
    const whole = (shapes.size === 1 && [...shapes][0]) || "";
    const differs = whole.includes(" → ");
    const overhang = differs ? MOST_OVERHANG : clamp(spare, 0, MOST_OVERHANG);
    const start = outlets[at - 1]?.row === row ? taken : frame.left - overhang;
    const end = outlets[at + 1]?.row === row ? outlets[at + 1].x : frame.right + overhang;
    const [left, right] = [x - start, end - x].map((room) => shortLabel(whole, room - 2 * LABEL_GAP, LABEL_FONT));
    const isLeft = differs && left.length !== right.length ? left.length > right.length : turnsRight;
    const text = isLeft ? left : right;
    const width = textWidth(text, LABEL_FONT);
    const label = { row, x: isLeft ? x - LABEL_GAP - width : x + LABEL_GAP, width, text, whole, differs };
    if (text) labels.push(label);
    taken = text && !isLeft ? label.x + width : x;
  });
  return labels;
}

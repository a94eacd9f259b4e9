// The lines between the children of an open group, and the labels beside them.

import { textWidth } from "./elements.js";
import { LINE_ROOM, isBackward, offsetsOf } from "./geometry.js";
import { shortType } from "./words.js";

/** @import { Item, Link, Point, Spot } from "./types.js" */

const LABEL_FONT = "11px";

const LABEL_GAP = 7;

/**
 * The line of a link and its arrowhead, as paths within its group's frame.
 * @param {Link} link
 * @param {Item} group
 */
export function traceLink(link, { points, bands }) {
  const stops = link.route.map((number) => points[number]);
  const source = stops[0];
  const user = stops.at(-1);
  const [leaving, arriving] = offsetsOf(link, points);
  const isUp = isBackward(link, points);
  /** @param {Point} point */
  const bottomOf = (point) => bands[point.row].top + (point.item?.height ?? 0);
  /** @param {Point} point */
  const sidesOf = ({ row }) => (isUp ? [bands[row].bottom, bands[row].top] : [bands[row].top, bands[row].bottom]);
  // Several lines meet a closed box side by side, leaning towards where they come from.
  const reach = user.item && !user.item.isOpen && !isUp ? user.item.width / 2 - 20 : 0;
  const away = stops.at(-2).x + (stops.length === 2 ? leaving : 0) - user.x;
  const lean = Math.sign(away) * Math.min(reach, Math.abs(away), LINE_ROOM + Math.abs(away) / 4);
  let x = source.x + leaving;
  let y = sidesOf(source)[1];
  let line = `M${x} ${isUp ? y : bottomOf(source)}V${y}`;
  for (const stop of stops.slice(1)) {
    const toX = stop === user ? stop.x + arriving + Math.round(lean) : stop.x;
    const [near, far] = sidesOf(stop);
    line += `C${x} ${(y + near) / 2} ${toX} ${(y + near) / 2} ${toX} ${near}`;
    x = toX;
    if (stop !== user) y = far;
    else if (isUp) y = bottomOf(user);
    else y = near;
    line += `V${y}`;
  }
  const hasHead = user.item && (isUp || !user.item.isOpen);
  if (!hasHead) return { line, head: "" };
  return { line, head: `M${x} ${y}l-3.5 ${isUp ? 6 : -6}h7z` };
}

/**
 * For each closed child that gives one value, the box that this comes from.
 * @param {Item} group
 */
function originsIn(group) {
  /** @type {Map<Point, Item | undefined>} */
  const origins = new Map();
  for (const link of group.links) {
    const point = group.points[link.route[0]];
    const { item } = point;
    if (!item || item.isOpen) continue;
    const origin = item.children ? group.scene.items[link.origin] : item;
    origins.set(point, origins.has(point) && origins.get(point) !== origin ? undefined : origin);
  }
  return origins;
}

/** @param {Point} point */
const halfFrameOf = ({ item }) => (item.isOpen ? item.width / 2 : 0);

/**
 * The shapes of those values, each on the side that its lines do not turn to. A label gets only the room between the
 * last one and the next line, so none prints over another. What leaves the last row is labelled outside the group.
 * @param {Item} group
 */
export function edgeLabels(group) {
  /** @type {(Spot & { text: string, differs: boolean })[]} */
  const labels = [];
  const origins = originsIn(group);
  const overhang = group.parent ? 0 : 30;
  for (const numbers of group.rows.slice(1, -2)) {
    const row = numbers.map((number) => group.points[number]).filter((point) => point.item);
    let free = LABEL_GAP - overhang;
    row.forEach((point, at) => {
      const whole = origins.get(point)?.edge;
      const next = row[at + 1];
      const end = next ? next.x - halfFrameOf(next) : group.width + overhang;
      const isLeft = point.below.every(([lower, shift]) => lower.x + shift > point.x + LINE_ROOM);
      const text = whole && shortType(whole, (isLeft ? point.x - free : end - point.x) - 2 * LABEL_GAP, LABEL_FONT);
      const width = text ? textWidth(text, LABEL_FONT) : 0;
      const x = isLeft ? point.x - LABEL_GAP - width : point.x + LABEL_GAP;
      if (text) labels.push({ x, y: group.bands[point.row].bottom + 17, text, differs: whole.includes("→") });
      free = Math.max(x + width, point.x + halfFrameOf(point));
    });
  }
  return labels;
}

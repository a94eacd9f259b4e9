// The lines between the children of an open group.

import { LINE_ROOM, isBackward, offsetsOf } from "./geometry.js";

/** @import { Item, Link, Point } from "./types.js" */

// How far a line that goes round an open group keeps from its top and bottom.
const CLEARANCE = 8;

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
  // A loop's line leaves an open group by its exit too, and enters one by its entry.
  if (isUp && source.item.isOpen)
    line = `M${source.x + source.item.exits[link.exit ?? 0]} ${bottomOf(source)}v${CLEARANCE}H${x}V${y}`;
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
  if (isUp && user.item.isOpen)
    line += `V${bands[user.row].top - CLEARANCE}H${user.x + user.item.entries[link.entry ?? 0]}v${CLEARANCE}`;
  if (!user.item || user.item.isOpen) return { line, head: "" };
  return { line, head: `M${x} ${y}l-3.5 ${isUp ? 6 : -6}h7z` };
}

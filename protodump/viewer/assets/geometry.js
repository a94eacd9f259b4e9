// The size and place of every item, for the groups that are open. The rows and their order come with the page.

import { largest, smallest } from "./elements.js";
import { MOST_GROUP_WIDTH, PADDING, closedSize, titleWidth } from "./faces.js";
import { edgeLabels } from "./labels.js";
import { BOX_GAP, space } from "./spacing.js";

/** @import { Model } from "./model.js" */
/** @import { Item, Link, Point } from "./types.js" */

export const HEADER_HEIGHT = 30;
const FRAME_PADDING = 16;
export const ROW_GAP = 30;
const END_GAP = 16;

export const LINE_ROOM = 14;
const BOX_WEIGHT = 100;
const LINE_WEIGHT = 1;

/**
 * Returns the items that are shown, each group before its children, with their `left` and `top` set.
 * @param {Item} root
 * @param {Model} model
 */
export function layOut(root, model) {
  /** @type {Item[]} */
  const shown = [];
  /** @param {Item} item @param {number} left @param {number} top @param {number} depth */
  const place = (item, left, top, depth) => {
    item.left = left;
    item.top = top;
    item.depth = depth;
    shown.push(item);
    if (item.isOpen)
      for (const child of item.children) place(child, left + child.inset.x, top + child.inset.y, depth + 1);
  };
  measure(root, model);
  place(root, 0, 0, 0);
  return shown;
}

/** @param {Item} item @param {Model} model */
function measure(item, model) {
  if (item.isMeasured) return;
  item.isMeasured = true;
  if (item.isOpen) {
    for (const child of item.children) measure(child, model);
    arrange(item);
  } else {
    item.closedSize ??= closedSize(item, model);
    item.width = item.closedSize.width;
    item.height = item.closedSize.height;
  }
}

/**
 * A level's points are its children, its entries, its exits, and then the bends of its links.
 * @param {Item} group
 */
function arrange(group) {
  /** @type {Point[]} */
  const points = [];
  const rows = group.rows.map((row, at) =>
    row.map((number) => {
      const item = group.children[number];
      points[number] = {
        item,
        row: at,
        room: item ? item.width + BOX_GAP : LINE_ROOM,
        weight: item ? BOX_WEIGHT : LINE_WEIGHT,
        x: 0,
        above: [],
        below: [],
      };
      return points[number];
    }),
  );
  space(
    rows,
    group.links.flatMap((link) => stepsOf(link, points)),
  );
  fitFrame(group, points);
  const bands = bandsOf(group, rows);
  group.height = bands.at(-1).top;
  for (const { item, x, row } of points)
    if (item) item.inset = { x: Math.round(x - item.width / 2), y: bands[row].top };
  const doors = points.slice(group.children.length).map((point) => point.x - group.width / 2);
  group.entries = doors.slice(0, rows[0].length);
  group.exits = doors.slice(rows[0].length, rows[0].length + rows.at(-1).length);
  group.points = points;
  group.bands = bands;
}

/** @param {Link} link @param {Point[]} points */
export const isBackward = (link, points) => points[link.route[0]].row > points[link.route.at(-1)].row;

/**
 * How far from the middle of its source, and of its user, a link meets them.
 * @param {Link} link
 * @param {Point[]} points
 */
export function offsetsOf(link, points) {
  const source = points[link.route[0]].item;
  const user = points[link.route.at(-1)].item;
  if (isBackward(link, points))
    return [source, user].map((item) => (item.isOpen ? item.width / 2 + BOX_GAP / 3 : item.width / 3));
  return [source?.isOpen ? source.exits[link.exit ?? 0] : 0, user?.isOpen ? user.entries[link.entry ?? 0] : 0];
}

/** @param {Link} link @param {Point[]} points */
function stepsOf(link, points) {
  const [leaving, arriving] = offsetsOf(link, points);
  const last = link.route.length - 2;
  return link.route.slice(1).map((number, at) => {
    const from = points[link.route[at]];
    const to = points[number];
    const shift = (at === 0 ? leaving : 0) - (at === last ? arriving : 0);
    return from.row < to.row ? { upper: from, lower: to, shift } : { upper: to, lower: from, shift: 0 };
  });
}

/**
 * Around its points, and the labels that show a change.
 * @param {Item} group
 * @param {Point[]} points
 */
function fitFrame(group, points) {
  /** @param {Point} point */
  const reach = (point) => (point.item ? point.item.width / 2 : 0);
  const inner = points.length ? smallest(points.map((point) => point.x - reach(point))) : 0;
  const outer = largest(
    points.map((point) => point.x + reach(point)),
    inner,
  );
  group.labels = edgeLabels(group, points, { left: inner - FRAME_PADDING, right: outer + FRAME_PADDING });
  const changed = group.labels.filter((label) => label.differs);
  const left = smallest([inner, ...changed.map((label) => label.x)]);
  const right = largest(
    changed.map((label) => label.x + label.width),
    outer,
  );
  const header = group.parent ? Math.min(titleWidth(group), MOST_GROUP_WIDTH) + 2 * PADDING + 6 : 0;
  group.width = Math.ceil(Math.max(right - left + 2 * FRAME_PADDING, header, group.closedSize?.width ?? 0));
  const shift = (group.width - left - right) / 2;
  for (const spot of [...points, ...group.labels]) spot.x = Math.round(spot.x + shift);
}

/**
 * The top and bottom of each row. Entries and exits have rows of no height.
 * @param {Item} group
 * @param {Point[][]} rows
 */
function bandsOf(group, rows) {
  let top = group.parent ? HEADER_HEIGHT : 0;
  return rows.map((row, at) => {
    const band = { top, bottom: top + largest(row.map((point) => point.item?.height ?? 0)) };
    // Lines that swerve far need more height to be told apart.
    const swerve = largest(
      row.flatMap((point) => point.below.map(([lower, shift]) => Math.abs(lower.x + shift - point.x))),
    );
    const isEnd = at === 0 || at === rows.length - 2;
    top = band.bottom + (isEnd ? END_GAP : ROW_GAP) + Math.round(Math.min(ROW_GAP, swerve / 20));
    return band;
  });
}

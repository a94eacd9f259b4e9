// Place the points of each row, keeping their order: near their neighbours, and never overlapping.

import { largest } from "./elements.js";

/** @import { Lead, Point } from "./types.js" */

export const BOX_GAP = 20;
// Down, then up, and down again; each pass follows the row that it has just placed.
const PASSES = [1, -1, 1];
// A point with nothing to follow goes wherever its row has room.
const IDLE_WEIGHT = 0.01;

/**
 * Sets the `x` of each point. A point has the `room` that it needs and a `weight`. A step joins an `upper` point to a
 * `lower` one, and is straight when the lower lies `shift` to the right.
 * @param {Point[][]} rows
 * @param {{ upper: Point, lower: Point, shift: number }[]} steps
 */
export function space(rows, steps) {
  for (const { upper, lower, shift } of steps) {
    lower.above.push([upper, shift]);
    upper.below.push([lower, -shift]);
  }
  for (const direction of PASSES) {
    const ordered = direction > 0 ? rows : [...rows].reverse();
    for (const row of ordered) {
      settle(
        row,
        row.map((point) => wishOf(point, direction > 0 ? point.above : point.below)),
      );
    }
  }
}

/** @param {Point} point @param {Lead[]} leads */
function wishOf(point, leads) {
  if (!leads.length) return { x: point.x, weight: IDLE_WEIGHT };
  // A chain of boxes stays straight, and a line that only passes by bends to join it.
  const firmest = largest(leads.map(([lead]) => lead.weight));
  const xs = leads.filter(([lead]) => lead.weight === firmest).map(([lead, shift]) => lead.x + shift);
  xs.sort((a, b) => a - b);
  return { x: (xs[xs.length >> 1] + xs[(xs.length - 1) >> 1]) / 2, weight: point.weight * firmest };
}

/**
 * Least squares under the order: points that would overlap are pooled and move as one.
 * @param {Point[]} row
 * @param {{ x: number, weight: number }[]} wishes
 */
function settle(row, wishes) {
  /** @type {{ shift: number, weight: number, first: number }[]} */
  const pools = [];
  let edge = 0;
  row.forEach((point, at) => {
    point.x = edge + point.room / 2;
    edge += point.room;
    let pool = { shift: wishes[at].x - point.x, weight: wishes[at].weight, first: at };
    while (pools.length && pools.at(-1).shift > pool.shift) {
      const other = pools.pop();
      const weight = pool.weight + other.weight;
      pool = { shift: (pool.shift * pool.weight + other.shift * other.weight) / weight, weight, first: other.first };
    }
    pools.push(pool);
  });
  pools.forEach((pool, at) => {
    for (const point of row.slice(pool.first, pools[at + 1]?.first)) point.x += pool.shift;
  });
}

// Place the points of each row, keeping their order: near their neighbours, and never overlapping.

// Down, then up, and down again; each pass follows the row that it has just placed.
const PASSES = [1, -1, 1];
// A point with nothing to follow goes wherever its row has room.
const IDLE_WEIGHT = 0.01;

// Sets the `x` of each point. A point has the `room` that it needs and a `weight`. A step joins an `upper` point to a
// `lower` one, and is straight when the lower lies `shift` to the right.
function space(rows, steps) {
  for (const point of rows.flat()) Object.assign(point, { x: 0, above: [], below: [] });
  for (const { upper, lower, shift } of steps) {
    lower.above.push([upper, shift]);
    upper.below.push([lower, -shift]);
  }
  for (const direction of PASSES) {
    for (const row of direction > 0 ? rows : [...rows].reverse()) {
      settle(
        row,
        row.map((point) => wishOf(point, direction > 0 ? point.above : point.below)),
      );
    }
  }
}

function wishOf(point, leads) {
  if (!leads.length) return { x: point.x, weight: IDLE_WEIGHT };
  // A chain of boxes stays straight, and a line that only passes by bends to join it.
  const firmest = largest(leads.map(([lead]) => lead.weight));
  const xs = leads.filter(([lead]) => lead.weight === firmest).map(([lead, shift]) => lead.x + shift);
  xs.sort((a, b) => a - b);
  return { x: (xs[xs.length >> 1] + xs[(xs.length - 1) >> 1]) / 2, weight: point.weight * firmest };
}

// Least squares under the order: points that would overlap are pooled and move as one.
function settle(row, wishes) {
  const pools = [];
  let edge = 0;
  row.forEach((point, at) => {
    point.x = edge + point.room / 2;
    edge += point.room;
    let pool = { shift: wishes[at].x - point.x, weight: wishes[at].weight, first: at };
    while (pools.length && pools.at(-1).shift > pool.shift) {
      const other = pools.pop(),
        weight = pool.weight + other.weight;
      pool = { shift: (pool.shift * pool.weight + other.shift * other.weight) / weight, weight, first: other.first };
    }
    pools.push(pool);
  });
  pools.forEach((pool, at) => {
    for (const point of row.slice(pool.first, pools[at + 1]?.first)) point.x += pool.shift;
  });
}

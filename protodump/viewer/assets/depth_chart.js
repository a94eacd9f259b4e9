// Errors from the inputs to the outputs, on a scale of powers of ten.
// Zero lies below the scale, and what has no size above it.

import { clamp, html, largest, setChildren, smallest, svg, textWidth } from "./elements.js";
import { heatSize } from "./model.js";

/** @import { Child, Depth, Heat } from "./types.js" */

const HEIGHT = 190;
const MARGIN = { left: 50, right: 12, top: 10, bottom: 22 };
const OFF_SCALE = 16;
const MOST_TICKS = 5;
const FEW_POINTS = 80;
const LABEL_FONT = "11px";

/** @param {number} power */
const powerText = (power) =>
  power < -4 || power > 2 ? `1e${power}` : `${Number((10 ** (power + 2)).toPrecision(1))}%`;

/** @param {Depth[]} points @param {Heat} [limit] */
function scaleFor(points, limit) {
  const sizes = [...points.flatMap(({ heat, explained }) => [heat[0], explained?.[0]]), limit?.[0]].filter(Boolean);
  const low = sizes.length ? Math.floor(Math.log10(smallest(sizes))) : -7;
  const high = Math.max(low + 1, Math.ceil(Math.log10(largest(sizes))));
  const hasZero = points.some(({ heat }) => heat[0] === 0);
  const sizeless = points.find(({ heat }) => heat[0] === null);
  const top = MARGIN.top + (sizeless ? OFF_SCALE : 0);
  const bottom = HEIGHT - MARGIN.bottom - (hasZero ? OFF_SCALE : 0);
  /** @param {number | null} size */
  const y = (size) => {
    if (size === null) return MARGIN.top;
    return size ? bottom - ((Math.log10(size) - low) / (high - low)) * (bottom - top) : HEIGHT - MARGIN.bottom;
  };
  /** @type {[y: number, text: string][]} */
  const ticks = [];
  for (let power = high; power >= low; power -= Math.ceil((high - low) / MOST_TICKS))
    ticks.push([y(10 ** power), powerText(power)]);
  if (hasZero) ticks.push([y(0), "0"]);
  if (sizeless) ticks.push([y(null), sizeless.heat[1]]);
  return { y, ticks };
}

/**
 * Where each layer starts, for as many as have room.
 * @param {Depth[]} points
 * @param {(at: number) => number} x
 * @param {number} width
 */
function layerLabels(points, x, width) {
  const labels = [];
  const seen = new Set();
  let free = 0;
  for (const [at, { layer }] of points.entries()) {
    if (!layer || seen.has(layer)) continue;
    seen.add(layer);
    const end = x(at) + textWidth(layer, LABEL_FONT);
    if (x(at) < free || end > width) continue;
    labels.push(
      svg("path", { class: "rule", d: `M${x(at)} ${MARGIN.top}V${HEIGHT - MARGIN.bottom + 4}` }),
      svg("text", { x: x(at), y: HEIGHT - 5 }, layer),
    );
    free = end + 12;
  }
  return labels;
}

/**
 * `describe` gives the words below the chart, for the point that was last pointed at.
 * @param {Depth[]} points
 * @param {{ width: number, limit?: Heat, describe: (point: Depth) => Child }} options
 */
export function depthChart(points, { width, limit, describe }) {
  const { y, ticks } = scaleFor(points, limit);
  const right = width - MARGIN.right;
  const gap = (right - MARGIN.left) / points.length;
  /** @param {number} at */
  const x = (at) => MARGIN.left + (at + 0.5) * gap;
  const spots = points.map(({ heat }, at) => `${x(at).toFixed(1)} ${y(heat[0]).toFixed(1)}`);
  /** @param {string[]} some @param {string} className */
  const dots = (some, className) => svg("path", { class: className, d: some.map((spot) => `M${spot}h0`).join("") });
  const dashes = points.map(({ explained }, at) =>
    explained?.[0] ? `M${x(at) - gap / 2} ${y(explained[0])}h${gap}` : "",
  );
  const cursor = svg("circle", { class: "cursor", r: 6 });
  const readout = html("figcaption", { class: "readout", "aria-live": "polite" });
  let current = 0;
  /** @param {number} at */
  const pointAt = (at) => {
    current = clamp(at, 0, points.length - 1);
    cursor.setAttribute("transform", `translate(${spots[current]})`);
    setChildren(readout, describe(points[current]));
  };
  /** @param {MouseEvent} event */
  const follow = (event) =>
    pointAt(Math.floor((event.clientX - chart.getBoundingClientRect().left - MARGIN.left) / gap));
  /** @param {KeyboardEvent} event */
  const keydown = (event) => {
    const move = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity }[event.key];
    if (!move) return;
    event.preventDefault();
    pointAt(current + move);
  };
  const chart = svg(
    "svg",
    {
      width,
      height: HEIGHT,
      tabindex: 0,
      role: "img",
      "aria-label": "Error against depth",
      click: follow,
      pointermove: follow,
      keydown,
    },
    ticks.map(([height, text]) => [
      svg("path", { class: "rule", d: `M${MARGIN.left} ${height}H${right}` }),
      svg("text", { class: "tick", x: MARGIN.left - 6, y: height + 4 }, text),
    ]),
    layerLabels(points, x, width),
    limit?.[0] && [
      svg("path", { class: "limit", d: `M${MARGIN.left} ${y(limit[0])}H${right}` }),
      svg("text", { class: "tick", x: right, y: Math.max(y(limit[0]) - 4, 10) }, `tolerance, ${limit[1]}`),
    ],
    svg("path", { class: "explained", d: dashes.join("") }),
    points.length <= FEW_POINTS && svg("path", { class: "trace", d: `M${spots.join("L")}` }),
    dots(spots, "dots"),
    dots(
      spots.filter((_, at) => points[at].isCause),
      "dots causes",
    ),
    cursor,
  );
  const firstCause = points.findIndex(({ isCause }) => isCause);
  const worst = points.reduce((best, point, at) => (heatSize(point) > heatSize(points[best]) ? at : best), 0);
  pointAt(firstCause < 0 ? worst : firstCause);
  return html("figure", { class: "depth-chart" }, chart, readout);
}

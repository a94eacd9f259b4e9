// The heat map and the histogram of a changed weight.

import { classes, html, largest, svg } from "./elements.js";
import { countOf, exact } from "./words.js";

/** @import { HeatMap, Histograms, Weight } from "./types.js" */

const PLOT_WIDTH = 300;
const PLOT_HEIGHT = 48;
const SHADES = 9;
const NOT_FINITE = "x";

/** @param {number} shade */
const opacityOf = (shade) => 0.12 + 0.88 * ((shade - 1) / (SHADES - 1)) ** 1.5;

/**
 * One path for each shade. A block in which nothing moved stays blank.
 * @param {HeatMap} map
 * @param {string} [className]
 */
export function heatMap({ rows, isEven }, className) {
  if (isEven) return html("span", { class: classes("heat-map even", className) }, "evenly");
  /** @type {Map<string, string>} */
  const paths = new Map();
  rows.forEach((row, y) =>
    [...row].forEach((shade, x) => paths.set(shade, `${paths.get(shade) ?? ""}M${x} ${y}h1v1h-1z`)),
  );
  paths.delete("0");
  const attributes = {
    class: classes("heat-map", className, rows.length === 1 && "flat"),
    viewBox: `0 0 ${rows[0].length} ${rows.length}`,
    preserveAspectRatio: "none",
    role: "img",
    "aria-label": "Where it changed",
  };
  return svg(
    "svg",
    attributes,
    [...paths].map(([shade, d]) =>
      svg("path", shade === NOT_FINITE ? { d, class: "not-finite" } : { d, "fill-opacity": opacityOf(Number(shade)) }),
    ),
  );
}

/** @param {HeatMap} map */
function heatScale({ scale, rows, isEven }) {
  const shades = new Set(rows.join(""));
  const steps = Array.from({ length: SHADES }, (_, at) => html("i", { style: `opacity: ${opacityOf(at + 1)}` }));
  const ramp = shades.has("1") ? html("span", { class: "ramp" }, steps) : " to ";
  return html(
    "div",
    { class: "heat-scale" },
    scale && html("span", {}, scale[0] !== scale[1] && [scale[0], ramp], scale[1], isEven && " in every block"),
    shades.has(NOT_FINITE) && html("span", {}, html("i", { class: "not-finite" }), "NaN or Inf"),
  );
}

/** @param {Weight} row */
export function heatMapFigure({ map, areCodes }) {
  const [height, width] = map.shape;
  const extent =
    height > 1
      ? `${exact(height)} rows down and ${exact(width)} across`
      : `${countOf(width, "value")} from first to last`;
  return html(
    "figure",
    {},
    heatMap(map),
    heatScale(map),
    html(
      "figcaption",
      {},
      `The largest move in each block${areCodes ? ", in stored integers" : ""}: ${extent}. Blank is none.`,
    ),
  );
}

/** @param {number[]} counts @param {number} most */
function staircase(counts, most) {
  const step = PLOT_WIDTH / counts.length;
  /** @param {number} count */
  const heightOf = (count) => (count ? Math.max(1, (count / most) * (PLOT_HEIGHT - 2)) : 0);
  const stairs = counts.map((count) => `V${PLOT_HEIGHT - heightOf(count)}h${step}`);
  return `M0 ${PLOT_HEIGHT}${stairs.join("")}V${PLOT_HEIGHT}`;
}

/** @param {Histograms["outliers"]} outliers */
const outliersText = ({ counts, range }) =>
  `Not drawn: ${exact(counts[0])} old and ${exact(counts[1])} new outliers. All lie from ${range.join(" to ")}.`;

/** @param {Weight} row */
export function histogramFigure({ histograms: data, areCodes }) {
  const most = largest([...data.old, ...data.new]);
  const paths = [
    svg("path", { class: "old", d: staircase(data.old, most) }),
    svg("path", { class: "new", d: staircase(data.new, most) }),
  ];
  const caption = [
    data.range[0],
    `${areCodes ? "stored integers" : "values"}: old filled, new outlined`,
    data.range[1],
  ].map((text) => html("span", {}, text));
  return html(
    "figure",
    {},
    svg("svg", { class: "histogram", viewBox: `0 0 ${PLOT_WIDTH} ${PLOT_HEIGHT}`, preserveAspectRatio: "none" }, paths),
    html("div", { class: "axis" }, caption),
    data.outliers && html("figcaption", {}, outliersText(data.outliers)),
  );
}

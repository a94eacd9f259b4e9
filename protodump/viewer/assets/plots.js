// The heat map and the histogram of a changed weight.

import { classes, html, largest, svg } from "./elements.js";
import { countOf, exact } from "./words.js";

/** @import { HeatMap, Histograms } from "./types.js" */

const PLOT_WIDTH = 300;
const PLOT_HEIGHT = 48;
const SHADES = 9;

/**
 * One path for each shade. A block in which nothing moved stays blank.
 * @param {HeatMap} map
 * @param {string} [className]
 */
export function heatMap({ rows }, className) {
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
    [...paths].map(([shade, d]) => svg("path", { d, "fill-opacity": 0.12 + 0.88 * (Number(shade) / SHADES) ** 2 })),
  );
}

/** @param {HeatMap} map */
export function heatMapFigure(map) {
  const [height, width] = map.shape;
  const extent =
    height > 1
      ? `${exact(height)} rows down and ${exact(width)} across`
      : `${countOf(width, "value")} from first to last`;
  return html(
    "figure",
    {},
    heatMap(map),
    html("figcaption", {}, `Where it changed: ${extent}. The stronger the colour, the larger the move; blank is none.`),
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

/** @param {Histograms} data */
export function histogramFigure(data) {
  const most = largest([...data.old, ...data.new]);
  const paths = [
    svg("path", { class: "old", d: staircase(data.old, most) }),
    svg("path", { class: "new", d: staircase(data.new, most) }),
  ];
  const caption = [data.range[0], "values: old filled, new outlined", data.range[1]].map((text) =>
    html("span", {}, text),
  );
  return html(
    "figure",
    {},
    svg("svg", { class: "histogram", viewBox: `0 0 ${PLOT_WIDTH} ${PLOT_HEIGHT}`, preserveAspectRatio: "none" }, paths),
    html("figcaption", { class: "axis" }, caption),
  );
}

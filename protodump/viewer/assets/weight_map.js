// The map of a checkpoint or a conversion: a cell for each layer and kind of weight, coloured by its error.

import { breakable, byId, clamp, classes, html, setChildren } from "./elements.js";
import { byChange, heatShare } from "./model.js";
import { sideBySide } from "./side_by_side.js";
import { SIGNS, countOf, exact, outcomeOf } from "./words.js";

/** @import { Model } from "./model.js" */
/** @import { Viewer } from "./viewer.js" */
/** @import { Grid, Heat, SideBySide, Weight } from "./types.js" */

/** @typedef {{ rows: Weight[], element: HTMLElement }} Cell Its rows have the one that matters most first. */

const MOST_OTHERS = 16;
const MOST_NAMED = 3;
// What a cell shows of several weights is the first of these that one of them has.
const TONES = ["moved", "removed", "added", "changed", "unseen", "rounding", "unknown", "equal"];
/** @type {Record<string, string>} */
const GLYPHS = { ...SIGNS, unknown: "·" };
/** @type {Record<string, number[]>} */
const MOVES = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

/** @param {Weight} row @returns {string} */
function toneOf(row) {
  if (row.heat) return row.isRounding ? "rounding" : "moved";
  return row.mark ?? (/^(equal|part of)/.test(row.outcome) ? "equal" : "unknown");
}

/** @param {Weight} a @param {Weight} b */
const byConcern = (a, b) =>
  Number(Boolean(b.breaks)) - Number(Boolean(a.breaks)) ||
  TONES.indexOf(toneOf(a)) - TONES.indexOf(toneOf(b)) ||
  byChange(a, b);

/** @param {Weight} row */
const isBeyondRounding = (row) => row.outcome === "beyond rounding";

/** @param {Weight} row */
const figureOf = (row) => row.heat?.[1] ?? row.outcome;

/** @param {Weight} row */
const wordsFor = (row) => `${row.label}: ${[row.heat?.[1], outcomeOf(row)].filter(Boolean).join(", ")}`;

/**
 * A change in the settings lies below the map, and may be out of sight.
 * @param {SideBySide} table
 * @param {number} at
 */
function pointerTo({ title, changed }, at) {
  const click = () => {
    const { top } = byId("side-by-side").children[at].getBoundingClientRect();
    byId("map").scrollTop += top - byId("map").getBoundingClientRect().top;
  };
  const link = html("button", { class: "link", click }, `${countOf(changed, "change")} below`);
  return changed > 0 && html("p", { class: "concern" }, html("b", {}, `${title}:`), link);
}

export class WeightMap {
  /** @type {Cell[][]} */
  lines = [];
  /** @type {Record<string, Heat>} The largest error of each tone that has a size. */
  tops = {};
  isBuilt = false;

  /** @param {Viewer} viewer */
  constructor(viewer) {
    this.viewer = viewer;
    byId("cells").addEventListener("keydown", (event) => this.onKey(event));
  }

  load() {
    this.isBuilt = false;
  }

  draw() {
    if (!this.isBuilt) this.build(this.viewer.model);
    const current = this.lines.flat().find(({ rows }) => rows.includes(this.viewer.weight))?.element;
    const before = byId("cells").querySelector('[aria-selected="true"]');
    if (current === before) return;
    before?.removeAttribute("aria-selected");
    byId("cells").setAttribute("aria-activedescendant", current?.id ?? "");
    if (!current) return;
    current.setAttribute("aria-selected", "true");
    // scrollIntoView would also scroll a page around this one.
    const cell = current.getBoundingClientRect();
    const view = byId("map").getBoundingClientRect();
    byId("map").scrollTop += clamp(0, cell.bottom - view.bottom + 12, cell.top - view.top - 12);
    const grid = current.closest(".grid");
    grid.scrollLeft += clamp(0, cell.right - view.right + 24, cell.left - view.left - 24);
  }

  /** @param {Model} model */
  build({ map, weights, sideBySide: tables }) {
    this.isBuilt = true;
    this.lines = [];
    for (const tone of ["moved", "rounding"])
      this.tops[tone] = weights.filter((row) => toneOf(row) === tone && row.heat[0]).sort(byChange)[0]?.heat;
    const others = map.others.map((index) => weights[index]);
    setChildren(byId("map-lead"), this.concerns(weights), tables.map(pointerTo), this.legend(weights));
    setChildren(
      byId("cells"),
      map.grids.map((grid) => this.grid(grid)),
      others.length > 0 && this.others(others, map.grids.length ? "Other weights" : "Weights"),
    );
    byId("cells").hidden = !weights.length;
    setChildren(byId("side-by-side"), tables.map(sideBySide));
    byId("map").scrollTop = 0;
  }

  /**
   * The weights that a reader came for, by name.
   * @param {Weight[]} weights
   */
  concerns(weights) {
    /** @param {Weight[]} rows @param {string} words */
    const line = (rows, words) => {
      const title = `${countOf(rows.length, "weight")} ${words}`;
      /** @param {Weight} row */
      const link = (row) =>
        html(
          "button",
          { class: "link", click: () => this.viewer.pickWeight(row, true) },
          breakable(`${row.label} (${figureOf(row)})`),
        );
      const all = html("button", { class: "link", click: () => this.viewer.showRows(rows, title) }, "all in the table");
      const named = rows.sort(byChange).slice(0, MOST_NAMED);
      return (
        rows.length > 0 &&
        html("p", { class: "concern" }, html("b", {}, `${title}:`), named.map(link), rows.length > MOST_NAMED && all)
      );
    };
    const breaking = weights.filter((row) => row.breaks);
    const beyond = weights.filter(isBeyondRounding);
    const rules = [...new Set(breaking.map((row) => row.breaks))].join(" or ");
    return [
      line(breaking, `${breaking.length === 1 ? "breaks" : "break"} ${rules}`),
      beyond.some((row) => !row.breaks) && line(beyond, "beyond rounding"),
    ];
  }

  /** @param {Weight[]} weights */
  legend(weights) {
    const tones = new Set(weights.map(toneOf));
    const areBeyond = weights.some(isBeyondRounding);
    /** @param {string} tone */
    const key = (tone) => {
      const limit = this.tops[tone] ? `, up to ${this.tops[tone][1]}` : "";
      const ramp = { moved: areBeyond ? "beyond rounding" : "moved", rounding: "only rounding" }[tone];
      const outcomes = new Set(weights.filter((row) => toneOf(row) === tone).map(({ outcome }) => outcome));
      const words = ramp ? ramp + limit : [...outcomes].join(", or ");
      const className = classes("cell", tone, ramp && "ramp", tone === "moved" && areBeyond && "beyond");
      return html("span", {}, html("i", { class: className }, GLYPHS[tone]), words);
    };
    const broken = html("span", {}, html("i", { class: "cell equal" }, "!"), "breaks a rule");
    const keys = TONES.filter((tone) => tones.has(tone)).map(key);
    return html("p", { id: "map-legend" }, keys, weights.some((row) => row.breaks) && broken);
  }

  /** @param {Grid} grid */
  grid({ name, layers, kinds }) {
    const { viewer } = this;
    /** @param {number[]} indexes */
    const rowsAt = (indexes) => indexes.map((index) => viewer.model.weights[index]);
    const labelledEvery = [1, 2, 5, 10].find((step) => layers.length <= 12 * step) ?? 20;
    /** @param {string} layer @param {number} at */
    const heading = (layer, at) => {
      const title = name.replace(/[^.]*\*.*$/, (last) => last.replace(/\*.*\*|\*/, layer));
      const click = () => viewer.showRows(rowsAt(kinds.flatMap(({ cells }) => cells[at])), title);
      return html("span", { class: "number", title, click }, at % labelledEvery === 0 && layer);
    };
    const lines = kinds.map((kind) => this.line(kind.name, kind.cells.map(rowsAt)));
    const headings = html(
      "div",
      { class: "line headings" },
      html("h2", {}, name),
      html("div", {}, layers.map(heading)),
    );
    return html("div", { class: "grid", style: `--layers: ${layers.length}` }, headings, lines);
  }

  /** @param {Weight[]} rows @param {string} title */
  others(rows, title) {
    const shown = new Set([...rows].sort(byConcern).slice(0, MOST_OTHERS));
    const rest = rows.filter((row) => !shown.has(row));
    return html(
      "div",
      { class: "grid others", style: "--layers: 1" },
      html("h2", {}, title),
      rows.filter((row) => shown.has(row)).map((row) => this.line(row.label, [[row]])),
      rest.length > 0 && this.line(`and ${exact(rest.length)} more`, [rest]),
    );
  }

  /** @param {string} name @param {Weight[][]} rowsByLayer */
  line(name, rowsByLayer) {
    const cells = rowsByLayer.map((rows, at) => this.cell([...rows].sort(byConcern), `${this.lines.length}-${at}`));
    this.lines.push(cells);
    const rows = rowsByLayer.flat().sort(byConcern);
    const click = () => this.viewer.showRows(rows, name);
    return html(
      "div",
      { class: "line", role: "row" },
      html("span", { class: "kind", role: "rowheader", title: "Show in the table", click }, breakable(name)),
      html(
        "div",
        { role: "none" },
        cells.map(({ element }) => element),
      ),
      html("span", { class: classes("worst", isBeyondRounding(rows[0]) && "beyond") }, rows[0].heat?.[1]),
    );
  }

  /** @param {Weight[]} rows @param {string} place @returns {Cell} */
  cell(rows, place) {
    const [row] = rows;
    if (!row) return { rows, element: html("i", { class: "cell empty", role: "gridcell" }) };
    const tone = toneOf(row);
    const title = wordsFor(row) + (rows.length > 1 ? ` (the worst of ${exact(rows.length)})` : "");
    const attributes = {
      id: `cell-${place}`,
      class: classes("cell", tone, isBeyondRounding(row) && "beyond"),
      style: row.heat && `--share: ${heatShare(row.heat, this.tops[tone])}`,
      role: "gridcell",
      title,
      "aria-label": title,
      click: () => this.viewer.pickWeight(row, true),
    };
    return { rows, element: html("i", attributes, row.breaks ? html("b", {}, "!") : GLYPHS[tone]) };
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const { lines, viewer } = this;
    if (event.key === "Enter" && viewer.weight) viewer.showWeight(viewer.weight);
    if (!MOVES[event.key]) return;
    event.preventDefault();
    const [down, across] = MOVES[event.key];
    /** @param {Cell} cell */
    const isCurrent = ({ rows }) => rows.includes(viewer.weight);
    const line = lines.findIndex((cells) => cells.some(isCurrent));
    let path = lines.flat();
    if (line >= 0) {
      const column = lines[line].findIndex(isCurrent);
      const all = across ? lines[line] : lines.map((cells) => cells[Math.min(column, cells.length - 1)]);
      const at = across ? column : line;
      path = down + across > 0 ? all.slice(at + 1) : all.slice(0, at).reverse();
    }
    const next = path.find(({ rows }) => rows.length);
    if (next) viewer.pickWeight(next.rows[0], false);
  }
}

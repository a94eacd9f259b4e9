// The table of weights, which sorts by any column and filters by text, by layer and by change.

import { byId, classes, fieldById, html, onClick, setChildren, tail, textWidth } from "./elements.js";
import { heatFigure, titleOf } from "./faces.js";
import { Filter } from "./filter.js";
import { List } from "./list.js";
import { descendantsOf, heatShare, isWithin, placeOf } from "./model.js";
import { ShortNames } from "./names.js";
import { heatMap } from "./plots.js";
import { countOf, exact, latest, outcomeOf } from "./words.js";

/** @import { Model } from "./model.js" */
/** @import { Viewer } from "./viewer.js" */
/** @import { Column, Item, TableState, Weight } from "./types.js" */

const WEIGHT_ROW_HEIGHT = 44;
const LOW_ROW_HEIGHT = 36;
// As in the style sheet.
const LOW_WINDOW = matchMedia("(max-height: 500px)");
const NAME_FONT = "13px";
const MEANING =
  "Change is ‖new − old‖ / ‖old‖: how far the weight moved, against its own size, in real values. " +
  "At 100% it moved as far as it is large; two unrelated weights lie about 141% apart.";

/**
 * Sorts layer.2 before layer.10.
 * @param {string} text
 */
const natural = (text) => text.toLowerCase().replace(/\d+/g, (digits) => digits.padStart(12, "0"));

/**
 * A new NaN first, then by error, then what has no figure, and last what did not change.
 * @param {Weight} row
 */
const changeRank = (row) =>
  row.heat ? 1 / (1 + row.rank) : ({ unseen: -1, changed: -2, removed: -3, added: -4 }[row.mark] ?? -5);

// Numbers sort with the largest first.
/** @type {Record<Column, { title: string, key: (row: Weight) => string | number, descends?: boolean }>} */
const COLUMNS = {
  name: { title: "Weight", key: (row) => natural(row.label) },
  layer: { title: "Layer", key: (row) => row.position },
  type: { title: "Type", key: (row) => natural(latest(row.type)) },
  parameters: { title: "Parameters", key: (row) => row.parameters, descends: true },
  deviation: { title: "Std. dev.", key: (row) => row.deviation ?? -1, descends: true },
  change: { title: "Change", key: changeRank, descends: true },
};

/** @param {string | number} a @param {string | number} b */
function compare(a, b) {
  if (a === b) return 0;
  return a > b ? 1 : -1;
}

export class Table {
  /** @type {Column} */
  column = "layer";
  isReversed = false;
  /** @type {Item | null} */
  layer = null;
  /** @type {{ title: string, rows: Set<Weight> } | null} The rows that a link asked for. */
  subset = null;
  /** @type {Weight | null} The row that was selected when the reader last saw the table. */
  lastSelected = null;
  isNumbered = false;
  nameRoom = 0;

  /** @param {Viewer} viewer */
  constructor(viewer) {
    this.viewer = viewer;
    /** @type {List<Weight>} */
    this.list = new List(
      byId("rows"),
      WEIGHT_ROW_HEIGHT,
      (row) => this.row(row),
      (row, isClick) => viewer.pickWeight(row, isClick),
    );
    for (const id of ["filter", "only-changed"]) byId(id).addEventListener("input", () => this.refill());
    onClick("layer-filter", () => viewer.pickLayer(viewer.model.root, false));
    onClick("subset-filter", () => {
      this.subset = null;
      this.refill();
      byId("filter").focus();
    });
    new ResizeObserver(() => {
      if (viewer.model && viewer.view === "weights") this.draw();
    }).observe(byId("weights"));
  }

  /** @param {Model} model */
  load(model) {
    this.isNumbered = false;
    this.lastSelected = null;
    this.filter = new Filter(model.weights);
    this.shortNames = null;
    this.setState({
      column: model.isDiff ? "change" : "layer",
      isReversed: false,
      text: "",
      isOnlyChanged: false,
      layer: null,
      subset: null,
    });
    fieldById("filter").placeholder = `Filter: words, *${model.isDiff ? ", or a kind such as removed" : " or a type"}`;
    byId("only-changed-label").hidden = !model.isDiff;
    byId("meaning").hidden = !model.isDiff;
    byId("meaning").textContent = MEANING;
    byId("weights").className = model.isDiff ? "of-diff" : "";
  }

  /** @returns {TableState} */
  get state() {
    const { column, isReversed, layer, subset } = this;
    return {
      column,
      isReversed,
      layer: layer && placeOf(layer),
      subset: subset && { title: subset.title, rows: [...subset.rows].map(({ index }) => index) },
      text: fieldById("filter").value,
      isOnlyChanged: fieldById("only-changed").checked,
    };
  }

  /** @param {TableState} state */
  setState({ column, isReversed, layer, subset, text, isOnlyChanged }) {
    const { model } = this.viewer;
    this.column = column;
    this.isReversed = isReversed;
    this.layer = layer && model.item(layer);
    this.subset = subset && { title: subset.title, rows: new Set(subset.rows.map((index) => model.weights[index])) };
    fieldById("filter").value = text;
    fieldById("only-changed").checked = isOnlyChanged;
  }

  clearFilters() {
    this.setState({ ...this.state, text: "", isOnlyChanged: false, layer: null, subset: null });
  }

  get isFiltered() {
    return Boolean(this.layer || this.subset || fieldById("filter").value.trim() || fieldById("only-changed").checked);
  }

  /**
   * Just these rows, the worst first.
   * @param {Weight[]} rows
   * @param {string} title
   */
  showOnly(rows, title) {
    this.clearFilters();
    this.subset = { title, rows: new Set(rows) };
    this.column = "change";
    this.isReversed = false;
  }

  /**
   * The row to select on coming from the graph: the one that was left, unless the reader has moved on from its node.
   * @param {Item | null} item
   */
  rowFor(item) {
    if (!item || this.lastSelected?.items.includes(item)) return this.lastSelected;
    return item.weights?.find((row) => this.passes(row)) ?? null;
  }

  /** @param {Weight} row */
  passes(row) {
    if (this.subset && !this.subset.rows.has(row)) return false;
    if (this.layer && !row.items.some((item) => isWithin(item, this.layer))) return false;
    if (fieldById("only-changed").checked && !row.mark && !row.heat) return false;
    return this.filter.matches(row, fieldById("filter").value);
  }

  /** @param {Column} column */
  sortBy(column) {
    this.isReversed = column === this.column && !this.isReversed;
    this.column = column;
    this.refill();
    const heading = /** @type {HTMLElement} */ (byId("columns").querySelector(`.${column}`));
    heading.focus();
  }

  refill() {
    byId("rows").scrollTop = 0;
    this.viewer.draw();
  }

  /**
   * A row's position is that of its first user in the tree.
   * @param {Model} model
   */
  numberRows({ scenes, weights }) {
    const positions = new Map(scenes.flatMap((scene) => descendantsOf(scene.root)).map((item, at) => [item, at]));
    for (const row of weights) row.position = positions.get(row.items[0]);
    this.isNumbered = true;
  }

  draw() {
    if (!this.isNumbered) this.numberRows(this.viewer.model);
    const { model, weight } = this.viewer;
    const { key, descends = false } = COLUMNS[this.column];
    const sign = descends === this.isReversed ? 1 : -1;
    const keyed = model.weights.filter((row) => this.passes(row)).map((row) => ({ key: key(row), row }));
    const rows = keyed
      .sort((a, b) => sign * compare(a.key, b.key) || a.row.position - b.row.position)
      .map(({ row }) => row);
    /** @param {Column} column */
    const heading = (column) => {
      const arrow = column === this.column && (sign > 0 ? " ↑" : " ↓");
      return html(
        "button",
        { class: column, "aria-pressed": column === this.column, click: () => this.sortBy(column) },
        COLUMNS[column].title,
        arrow,
      );
    };
    const last = model.isDiff ? [heading("change"), html("span", { class: "where" }, "Where")] : heading("deviation");
    setChildren(
      byId("columns"),
      html("span", { class: "names" }, heading("name"), heading("layer")),
      heading("type"),
      heading("parameters"),
      last,
    );
    byId("layer-filter").hidden = !this.layer;
    if (this.layer) setChildren(byId("layer-filter"), tail(this.layer.path ?? titleOf(this.layer)), " ✕");
    byId("subset-filter").hidden = !this.subset;
    if (this.subset) setChildren(byId("subset-filter"), html("span", {}, this.subset.title), " ✕");
    const total = countOf(model.weights.length, "weight");
    byId("weight-count").textContent = rows.length < model.weights.length ? `${exact(rows.length)} of ${total}` : total;
    this.nameRoom = byId("columns").firstElementChild.clientWidth - 1;
    this.lastSelected = weight;
    this.list.rowHeight = LOW_WINDOW.matches ? LOW_ROW_HEIGHT : WEIGHT_ROW_HEIGHT;
    this.list.show(rows, weight);
  }

  /**
   * Below the name stands what the other side calls it, or else its layer. A name that cannot fit takes both lines.
   * @param {Weight} row
   */
  names(row) {
    this.shortNames ??= new ShortNames(this.viewer.model.weights.map(({ label }) => label));
    const name = this.shortNames.fitted(row.label, this.nameRoom, NAME_FONT);
    if (textWidth(name, NAME_FONT) > this.nameRoom) return html("span", { class: "first wrapped" }, name);
    const step = row.step && html("span", { class: "done", title: row.step }, row.step.replace(/^with /, ""));
    return [tail(name, "first"), html("span", { class: "second" }, tail(row.alias ?? row.layer?.path ?? ""), step)];
  }

  /** @param {Weight} row */
  row(row) {
    const { model } = this.viewer;
    const types = Array.isArray(row.type)
      ? [html("span", { class: "second" }, `${row.type[0]} →`), html("span", {}, row.type[1])]
      : html("span", {}, row.type);
    return html(
      "div",
      { class: classes("row weight", row.mark, row.breaks && "breaks"), role: "option", title: row.label },
      html("span", { class: "names" }, this.names(row)),
      html("span", { class: "type" }, types),
      html("span", { class: "parameters" }, row.parameters ? exact(row.parameters) : ""),
      model.isDiff
        ? [this.change(row), html("span", { class: "where" }, row.map && heatMap(row.map, "small"))]
        : html("span", { class: "deviation" }, String(row.deviation ?? "")),
    );
  }

  /** @param {Weight} row */
  change(row) {
    if (!row.heat) return html("span", { class: classes("change", row.mark ?? "faint") }, outcomeOf(row));
    const bar = html(
      "span",
      { class: classes("heat", (row.isRounding || !row.mark) && "mild") },
      html("i", { style: `--share: ${heatShare(row.heat, this.viewer.model.topWeightHeat)}` }),
    );
    const outcome = outcomeOf(row);
    return html(
      "span",
      { class: "change measured" },
      html("b", {}, heatFigure(row)),
      bar,
      outcome && html("small", {}, outcome),
    );
  }
}

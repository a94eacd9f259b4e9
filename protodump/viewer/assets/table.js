// The table of weights, which sorts by any column and filters by text, by layer and by change.

import { byId, classes, fieldById, html, onClick, setChildren, tail } from "./elements.js";
import { heatFigure, titleOf } from "./faces.js";
import { List } from "./list.js";
import { descendantsOf, heatShare, heatSize, isWithin, placeOf } from "./model.js";
import { heatMap } from "./plots.js";
import { countOf, exact, latest, searchText } from "./words.js";

/** @import { Model } from "./model.js" */
/** @import { Viewer } from "./viewer.js" */
/** @import { Column, Item, TableState, Weight } from "./types.js" */

const WEIGHT_ROW_HEIGHT = 44;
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
  row.heat ? heatSize(row) : ({ unseen: -1, changed: -2, removed: -3, added: -4 }[row.mark] ?? -5);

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
  isNumbered = false;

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
  }

  /** @param {Model} model */
  load(model) {
    this.isNumbered = false;
    this.setState({
      column: model.isDiff ? "change" : "layer",
      isReversed: false,
      text: "",
      isOnlyChanged: false,
      layer: null,
    });
    byId("only-changed-label").hidden = !model.isDiff;
    byId("meaning").hidden = !model.isDiff;
    byId("meaning").textContent = MEANING;
    byId("weights").className = model.isDiff ? "of-diff" : "";
  }

  /** @returns {TableState} */
  get state() {
    const { column, isReversed, layer } = this;
    return {
      column,
      isReversed,
      layer: layer && placeOf(layer),
      text: fieldById("filter").value,
      isOnlyChanged: fieldById("only-changed").checked,
    };
  }

  /** @param {TableState} state */
  setState({ column, isReversed, layer, text, isOnlyChanged }) {
    this.column = column;
    this.isReversed = isReversed;
    this.layer = layer && this.viewer.model.item(layer);
    fieldById("filter").value = text;
    fieldById("only-changed").checked = isOnlyChanged;
  }

  clearFilters() {
    this.setState({ ...this.state, text: "", isOnlyChanged: false, layer: null });
  }

  /** @param {Weight} row */
  passes(row) {
    const wanted = fieldById("filter").value.trim().toLowerCase();
    row.text ??= searchText([row.label, row.name, row.type, row.layer?.path]);
    const isInLayer = !this.layer || row.items.some((item) => isWithin(item, this.layer));
    return isInLayer && row.text.includes(wanted) && Boolean(row.mark || !fieldById("only-changed").checked);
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
    this.draw();
    this.viewer.place.save();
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
    const total = countOf(model.weights.length, "weight");
    byId("weight-count").textContent = rows.length < model.weights.length ? `${exact(rows.length)} of ${total}` : total;
    this.list.show(rows, weight);
  }

  /** @param {Weight} row */
  row(row) {
    const { model } = this.viewer;
    const types = Array.isArray(row.type)
      ? [html("span", { class: "second" }, `${row.type[0]} →`), html("span", {}, row.type[1])]
      : html("span", {}, row.type);
    return html(
      "div",
      { class: classes("row weight", row.mark), role: "option", title: row.label },
      html("span", { class: "names" }, tail(row.label, "first"), tail(row.layer?.path ?? "", "second")),
      html("span", { class: "type" }, types),
      html("span", { class: "parameters" }, row.parameters ? exact(row.parameters) : ""),
      model.isDiff
        ? [this.change(row), html("span", { class: "where" }, row.map && heatMap(row.map, "small"))]
        : html("span", { class: "deviation" }, String(row.deviation ?? "")),
    );
  }

  /** @param {Weight} row */
  change(row) {
    if (!row.heat) return html("span", { class: classes("change", row.mark ?? "faint") }, row.outcome);
    const bar = html(
      "span",
      { class: "heat" },
      html("i", { style: `--share: ${heatShare(row.heat, this.viewer.model.topWeightHeat)}` }),
    );
    return html("span", { class: "change" }, html("b", {}, heatFigure(row)), bar);
  }
}

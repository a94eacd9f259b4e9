// The table of weights, which sorts by any column and filters by text, by layer and by change.

const WEIGHT_ROW_HEIGHT = 44;
const MEANING =
  "Change is ‖new − old‖ / ‖old‖: how far the weight moved, against its own size, in real values. " +
  "At 100% it moved as far as it is large; two unrelated weights lie about 141% apart.";

// Sorts layer.2 before layer.10.
const natural = (text) => text.toLowerCase().replace(/\d+/g, (digits) => digits.padStart(12, "0"));

// A new NaN first, then by error, then what has no figure, and last what did not change.
const changeRank = (row) =>
  row.heat ? heatSize(row) : ({ unseen: -1, changed: -2, removed: -3, added: -4 }[row.mark] ?? -5);

// Numbers sort with the largest first.
const COLUMNS = {
  name: { title: "Weight", key: (row) => natural(row.label) },
  layer: { title: "Layer", key: (row) => row.position },
  type: { title: "Type", key: (row) => natural(latest(row.type)) },
  parameters: { title: "Parameters", key: (row) => row.parameters, descends: true },
  deviation: { title: "Std. dev.", key: (row) => row.deviation ?? -1, descends: true },
  change: { title: "Change", key: changeRank, descends: true },
};

class Table {
  constructor(viewer) {
    this.viewer = viewer;
    this.list = new List(
      byId("rows"),
      WEIGHT_ROW_HEIGHT,
      (row) => this.row(row),
      (row, isClick) => viewer.pickWeight(row, isClick),
    );
    for (const id of ["filter", "only-changed"]) byId(id).addEventListener("input", () => this.refill());
    onClick("layer-filter", () => viewer.pickLayer(viewer.model.root, false));
  }

  load(model) {
    this.isNumbered = false;
    this.setState({
      column: model.isDiff ? "change" : "layer",
      isReversed: false,
      text: "",
      isOnlyChanged: false,
      layer: null,
    });
    byId("only-changed-label").hidden = byId("meaning").hidden = !model.isDiff;
    byId("meaning").textContent = MEANING;
    byId("weights").className = model.isDiff ? "of-diff" : "";
  }

  get state() {
    const { column, isReversed, layer } = this;
    return {
      column,
      isReversed,
      layer: layer && placeOf(layer),
      text: byId("filter").value,
      isOnlyChanged: byId("only-changed").checked,
    };
  }

  setState({ column, isReversed, layer, text, isOnlyChanged }) {
    Object.assign(this, { column, isReversed, layer: layer && this.viewer.model.item(layer) });
    byId("filter").value = text;
    byId("only-changed").checked = isOnlyChanged;
  }

  clearFilters() {
    this.setState({ ...this.state, text: "", isOnlyChanged: false, layer: null });
  }

  passes(row) {
    const wanted = byId("filter").value.trim().toLowerCase();
    row.text ??= [row.label, row.name, row.type, row.layer?.path]
      .flat()
      .filter((each) => typeof each === "string")
      .join("\n")
      .toLowerCase();
    const isInLayer = !this.layer || row.items.some((item) => isWithin(item, this.layer));
    return isInLayer && row.text.includes(wanted) && Boolean(row.mark || !byId("only-changed").checked);
  }

  sortBy(column) {
    this.isReversed = column === this.column && !this.isReversed;
    this.column = column;
    this.refill();
    byId("columns").querySelector(`.${column}`).focus();
  }

  refill() {
    byId("rows").scrollTop = 0;
    this.draw();
    this.viewer.place.save();
  }

  // A row's position is that of its first user in the tree.
  numberRows({ scenes, weights }) {
    const positions = new Map(scenes.flatMap((scene) => descendantsOf(scene.root)).map((item, at) => [item, at]));
    for (const row of weights) row.position = positions.get(row.items[0]);
    this.isNumbered = true;
  }

  draw() {
    if (!this.isNumbered) this.numberRows(this.viewer.model);
    const { model, weight } = this.viewer,
      { key, descends = false } = COLUMNS[this.column];
    const sign = descends === this.isReversed ? 1 : -1;
    const keyed = model.weights.filter((row) => this.passes(row)).map((row) => [key(row), row]);
    const rows = keyed
      .sort(([a, first], [b, second]) => sign * ((a > b) - (a < b)) || first.position - second.position)
      .map(([, row]) => row);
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

// Find layers, nodes, weights and graphs by their names, old or new. "op:Conv" finds exactly that op.

const RESULT_ROW_HEIGHT = 42,
  OP_PREFIX = "op:";

const oldOf = (fact) => (Array.isArray(fact) ? fact[0] : undefined);

// Each thing that can be found, with its `names` and, for a second look, all else that it `mentions`.
function searchable(model) {
  const ofScene = ({ root, index, title, label, was }) => ({
    item: root,
    names: index ? [title, label, was] : [],
    was,
  });
  const ofLayer = (item) => ({ item, names: [item.name, item.path, item.was], was: item.was });
  const ofBox = (item) => {
    const sections = model.sectionsOf(item),
      was = oldOf(sections[""][0][1]);
    const names = item.kind === "node" ? [...item.face.slice(0, 2), was, item.oldOp] : [item.face[0], was];
    return { item, names, was, mentions: Object.values(sections) };
  };
  const ofWeight = (row) => ({ row, names: [row.label, latest(row.name), oldOf(row.name)], was: oldOf(row.name) });
  const items = model.scenes.flatMap((scene) => descendantsOf(scene.root));
  const things = [
    ...model.scenes.map(ofScene),
    ...items.filter((item) => item.kind === "layer").map(ofLayer),
    ...items.filter((item) => !item.children && item.kind !== "tensor").map(ofBox),
    ...model.weights.map(ofWeight),
  ];
  return things.map((thing) => ({ ...thing, names: thing.names.filter(Boolean).map((name) => name.toLowerCase()) }));
}

function matches(things, query) {
  if (query.startsWith(OP_PREFIX)) {
    const op = query.slice(OP_PREFIX.length).trim(),
      ops = ({ item }) => (item?.kind === "node" ? [item.face[0], item.oldOp ?? ""] : []);
    const same = things.filter((thing) => op && ops(thing).includes(op));
    return same.length
      ? same
      : things.filter((thing) => op && ops(thing).some((each) => each.toLowerCase() === op.toLowerCase()));
  }
  const wanted = query.toLowerCase();
  const whole = things.filter(({ names }) => names.includes(wanted));
  const partial = things.filter(({ names }) => !names.includes(wanted) && names.some((name) => name.includes(wanted)));
  if (whole.length || partial.length) return [...whole, ...partial];
  const textOf = (thing) =>
    (thing.text ??= (thing.mentions ?? [])
      .flat(3)
      .filter((each) => typeof each === "string")
      .join("\n")
      .toLowerCase());
  return things.filter((thing) => textOf(thing).includes(wanted));
}

class Search {
  constructor(viewer) {
    this.viewer = viewer;
    this.list = new List(
      byId("results"),
      RESULT_ROW_HEIGHT,
      (thing) => this.row(thing),
      (thing, isClick) => this.goTo(thing, isClick),
    );
    byId("search").addEventListener("input", (event) => this.find(event.target.value));
    byId("search").addEventListener("keydown", (event) => {
      const move = { Enter: event.shiftKey ? -1 : 1, ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (!move) return;
      event.preventDefault();
      this.move(move);
    });
  }

  load() {
    this.things = null;
    this.find("");
  }

  get isActive() {
    return byId("search").value !== "";
  }

  find(text) {
    const query = text.trim(),
      { model } = this.viewer;
    if (byId("search").value !== text) byId("search").value = text;
    byId("found").hidden = !query;
    byId("layers").hidden = Boolean(query);
    byId("changes").hidden = Boolean(query) || !model.isDiff;
    const found = query ? matches((this.things ??= searchable(model)), query) : [];
    byId("found-count").textContent = `${exact(found.length)} found`;
    this.list.show(found);
    if (query) byId("results").scrollTop = 0;
  }

  move(by) {
    const { entries, current } = this.list;
    if (entries.length) this.goTo(entries.at(current < 0 && by < 0 ? -1 : (current + by) % entries.length), false);
  }

  goTo(thing, isClick) {
    this.list.show(this.list.entries, thing);
    byId("found-count").textContent = `${exact(this.list.current + 1)} of ${exact(this.list.entries.length)} found`;
    if (isClick) this.viewer.drawers.openPanel();
    if (thing.row) this.viewer.showWeight(thing.row);
    else this.viewer.goTo(thing.item);
  }

  row({ item, row, was }) {
    const { mark } = item ?? row,
      graph = item?.parent && item.scene.index ? `${item.scene.title} > ` : "";
    const title = row ? row.label : titleOf(item);
    const kind = row ? "weight" : ({ root: "graph", node: "" }[item.kind] ?? item.kind);
    const where = row ? latest(row.type) : graph + (item.children ? (item.path ?? "") : item.face[1]);
    return html(
      "div",
      { class: "row result", role: "option" },
      html(
        "span",
        { class: classes("first", mark) },
        mark && SIGNS[mark],
        tail(title),
        html("span", { class: "aside" }, kind),
      ),
      tail([where, was && `was ${was}`].filter(Boolean).join(", "), "second"),
    );
  }
}

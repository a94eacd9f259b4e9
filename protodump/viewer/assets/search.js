// Find layers, nodes, weights and graphs by their names, old or new. "op:Conv" finds exactly that op.

import { byId, classes, fieldById, html, tail } from "./elements.js";
import { titleOf } from "./faces.js";
import { List } from "./list.js";
import { descendantsOf } from "./model.js";
import { SIGNS, exact, latest, searchText } from "./words.js";

/** @import { Model } from "./model.js" */
/** @import { Viewer } from "./viewer.js" */
/** @import { Fact, FactRow, Item, Scene, Weight } from "./types.js" */

const RESULT_ROW_HEIGHT = 42;
export const OP_PREFIX = "op:";

/**
 * Something that can be found: an item or a weight.
 * @typedef {object} Thing
 * @property {Item} [item]
 * @property {Weight} [row]
 * @property {string[]} names
 * @property {string} [was]
 * @property {FactRow[][]} [mentions] All else that it says, for a second look.
 * @property {string} [text] The same, as one text.
 */

/** @param {Fact} fact */
const oldOf = (fact) => (Array.isArray(fact) ? fact[0] : undefined);

/** @param {Model} model @returns {Thing[]} */
function searchable(model) {
  /** @param {Scene} scene */
  const ofScene = ({ root, index, title, label, was }) => ({
    item: root,
    names: index ? [title, label, was] : [],
    was,
  });
  /** @param {Item} item */
  const ofLayer = (item) => ({ item, names: [item.name, item.path, item.was], was: item.was });
  /** @param {Item} item */
  const ofBox = (item) => {
    const sections = model.sectionsOf(item);
    const was = oldOf(sections[""][0][1]);
    const names = item.kind === "node" ? [...item.face.slice(0, 2), was, item.oldOp] : [item.face[0], was];
    return { item, names, was, mentions: Object.values(sections) };
  };
  /** @param {Weight} row */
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

/** @param {Thing[]} things @param {string} query */
function matches(things, query) {
  if (query.startsWith(OP_PREFIX)) {
    const op = query.slice(OP_PREFIX.length).trim();
    /** @param {Thing} thing */
    const ops = ({ item }) => (item?.kind === "node" ? [item.face[0], item.oldOp ?? ""] : []);
    const same = things.filter((thing) => op && ops(thing).includes(op));
    return same.length
      ? same
      : things.filter((thing) => op && ops(thing).some((name) => name.toLowerCase() === op.toLowerCase()));
  }
  const wanted = query.toLowerCase();
  const whole = things.filter(({ names }) => names.includes(wanted));
  const partial = things.filter(({ names }) => !names.includes(wanted) && names.some((name) => name.includes(wanted)));
  if (whole.length || partial.length) return [...whole, ...partial];
  for (const thing of things) thing.text ??= searchText((thing.mentions ?? []).flat(2));
  return things.filter((thing) => thing.text.includes(wanted));
}

/** @param {Item} item */
function kindOf(item) {
  if (item.kind === "root") return "graph";
  return item.kind === "node" ? "" : item.kind;
}

/** @param {Item} item */
function whereOf(item) {
  const graph = item.parent && item.scene.index ? `${item.scene.title} > ` : "";
  return graph + (item.children ? (item.path ?? "") : item.face[1]);
}

export class Search {
  /** @type {Thing[] | null} */
  things = null;

  /** @param {Viewer} viewer */
  constructor(viewer) {
    this.viewer = viewer;
    /** @type {List<Thing>} */
    this.list = new List(
      byId("results"),
      RESULT_ROW_HEIGHT,
      (thing) => this.row(thing),
      (thing, isClick) => this.goTo(thing, isClick),
    );
    byId("search").addEventListener("input", () => this.find(fieldById("search").value));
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
    return fieldById("search").value !== "";
  }

  /** @param {string} text */
  find(text) {
    const query = text.trim();
    const { model } = this.viewer;
    if (fieldById("search").value !== text) fieldById("search").value = text;
    byId("found").hidden = !query;
    byId("layers").hidden = Boolean(query);
    byId("changes").hidden = Boolean(query) || !model.isDiff;
    if (query) this.things ??= searchable(model);
    const found = query ? matches(this.things, query) : [];
    byId("found-count").textContent = `${exact(found.length)} found`;
    this.list.show(found);
    if (query) byId("results").scrollTop = 0;
  }

  /** @param {number} by */
  move(by) {
    const { entries, current } = this.list;
    if (entries.length) this.goTo(entries.at(current < 0 && by < 0 ? -1 : (current + by) % entries.length), false);
  }

  /** @param {Thing} thing @param {boolean} isClick */
  goTo(thing, isClick) {
    this.list.show(this.list.entries, thing);
    byId("found-count").textContent = `${exact(this.list.current + 1)} of ${exact(this.list.entries.length)} found`;
    if (isClick) this.viewer.drawers.openPanel();
    if (thing.row) this.viewer.showWeight(thing.row);
    else this.viewer.goTo(thing.item);
  }

  /** @param {Thing} thing */
  row({ item, row, was }) {
    const { mark } = item ?? row;
    const title = row ? row.label : titleOf(item);
    const kind = row ? "weight" : kindOf(item);
    const where = row ? latest(row.type) : whereOf(item);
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

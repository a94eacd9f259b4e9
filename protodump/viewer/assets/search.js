// Find layers, nodes, weights and graphs by their names, old or new. "op:Conv" finds exactly that op.

import { byId, classes, fieldById, html, tail } from "./elements.js";
import { pieceOf, repeatsOf, titleOf } from "./faces.js";
import { List } from "./list.js";
import { ancestorsOf, descendantsOf } from "./model.js";
import { SIGNS, exact, latest } from "./words.js";

/** @import { Model } from "./model.js" */
/** @import { Viewer } from "./viewer.js" */
/** @import { Fact, FactRow, Item, Scene, Weight } from "./types.js" */

const RESULT_ROW_HEIGHT = 42;
const MOST_WRAPPERS = 3;
export const OP_PREFIX = "op:";

/**
 * Something that can be found: an item or a weight.
 * @typedef {object} Thing
 * @property {Item} [item]
 * @property {Weight} [row]
 * @property {string[]} names
 * @property {string[]} [keys] The same, as `keyOf` spells them.
 * @property {string} [was]
 * @property {FactRow[][]} [mentions] All else that it says, for a second look.
 * @property {string} [match] In a result, the name or the fact that was found.
 */

/** @param {Fact} fact */
const oldOf = (fact) => (Array.isArray(fact) ? fact[0] : undefined);

/**
 * PyTorch writes a dot where an exporter writes a slash, and a keyboard lacks some of the signs that are drawn.
 * @param {string} name
 */
const keyOf = (name) =>
  name.toLowerCase().replaceAll("/", ".").replaceAll("–", "-").replaceAll("×", "x").replaceAll("…", "...");

/** @param {Model} model @returns {Thing[]} */
function searchable(model) {
  /** @param {Scene} scene */
  const ofScene = ({ root, index, title, label, was }) => ({
    item: root,
    names: index ? [title, label, was] : [],
    was,
  });
  /** @param {Item} item */
  const ofGroup = (item) => {
    const title = titleOf(item);
    const outer = ancestorsOf(item).find((group) => group.path)?.path;
    const path = item.path ?? (item.name && outer && `${outer}/${title}`);
    return { item, names: [title, path, item.was, item.repeats && `${title} ${repeatsOf(item)}`], was: item.was };
  };
  /** @param {Item} item */
  const ofBox = (item) => {
    const sections = model.sectionsOf(item);
    const was = oldOf(sections[""][0][1]);
    const names = item.kind === "node" ? [...item.face.slice(0, 2), was, item.oldOp] : [item.face[0], was];
    return { item, names, was, mentions: Object.values(sections) };
  };
  /** @param {Weight} row */
  const ofWeight = (row) => {
    // One whose name an exporter made up goes by its layer, and PyTorch called it that layer's weight.
    const isMadeUp = /^onnx::MatMul|^val_/.test(oldOf(row.name) ?? latest(row.name));
    const inPyTorch = isMadeUp && row.layer && `${row.layer.path}.weight`;
    return { row, names: [row.label, latest(row.name), oldOf(row.name), inPyTorch], was: oldOf(row.name) };
  };
  const items = model.scenes.flatMap((scene) => descendantsOf(scene.root));
  /** @type {Thing[]} */
  const things = [
    ...model.scenes.map(ofScene),
    ...items.filter((item) => item.kind === "layer").map(ofGroup),
    ...items.filter((item) => item.children && item.kind !== "layer").map(ofGroup),
    ...items.filter((item) => !item.children && item.kind !== "tensor").map(ofBox),
    ...model.weights.map(ofWeight),
  ];
  for (const thing of things) {
    thing.names = thing.names.filter(Boolean);
    thing.keys = thing.names.map(keyOf);
  }
  return things;
}

/** @param {Thing[]} things @param {string} op */
function withOp(things, op) {
  /** @param {Thing} thing */
  const ops = ({ item }) => (item?.kind === "node" ? [item.face[0], item.oldOp ?? ""] : []);
  const same = things.filter((thing) => op && ops(thing).includes(op));
  if (same.length) return same;
  return things.filter((thing) => op && ops(thing).some((name) => name.toLowerCase() === op.toLowerCase()));
}

/**
 * Whole names come first, then those in which the text ends a step, as layer.1 does not in layer.10, and then the rest.
 * @param {Thing[]} things
 * @param {string} wanted
 */
function named(things, wanted) {
  // A fold without a name is titled by its ops, and a search for one op is for its nodes.
  const sought = things.filter(({ item }) => item?.kind !== "fold" || item.name || wanted.includes(","));
  const whole = wanted.replace(/^\.|\.$/g, "");
  /** @type {((key: string) => boolean)[]} */
  const tests = [
    (key) => key === wanted || key === whole,
    (key) => `${key}.`.includes(`${wanted}.`),
    (key) => key.includes(wanted),
  ];
  /** @type {Map<Thing, Thing>} */
  const found = new Map();
  for (const test of tests) {
    for (const thing of sought) {
      const at = found.has(thing) ? -1 : thing.keys.findIndex(test);
      if (at >= 0) found.set(thing, { ...thing, match: thing.names[at] });
    }
  }
  return [...found.values()];
}

/** @param {Thing[]} things @param {string} wanted */
function mentioning(things, wanted) {
  return things.flatMap((thing) => {
    const match = thing.mentions?.flat(3).find((part) => typeof part === "string" && keyOf(part).includes(wanted));
    return typeof match === "string" ? [{ ...thing, match }] : [];
  });
}

/**
 * A path leaves out the modules that wrap the whole model, such as bert in bert.encoder.layer.3.
 * @param {Thing[]} things
 * @param {string} wanted
 */
function unwrapped(things, wanted) {
  /** @param {Thing} thing */
  const pathOf = ({ item, row, keys }) => (row?.layer ? keys.at(-1) : keyOf(item?.path ?? ""));
  const steps = wanted.replace(/\.$/, "").split(".");
  for (let dropped = 1; dropped <= Math.min(MOST_WRAPPERS, steps.length - 2); dropped++) {
    const rest = steps.slice(dropped).join(".");
    const found = things.filter((thing) => pathOf(thing) === rest);
    if (found.length) return found;
  }
  return [];
}

/** @param {Thing[]} things @param {string} query */
function matches(things, query) {
  if (query.startsWith(OP_PREFIX)) return withOp(things, query.slice(OP_PREFIX.length).trim());
  const wanted = keyOf(query);
  const found = named(things, wanted);
  const hasWhole = found[0]?.keys.includes(wanted.replace(/\.$/, ""));
  const inner = hasWhole ? [] : unwrapped(things, wanted);
  const others = found.filter(({ item, row }) => !inner.some((thing) => thing.item === item && thing.row === row));
  return inner.length || others.length ? [...inner, ...others] : mentioning(things, wanted);
}

/** @param {Item} item */
function kindOf(item) {
  if (item.kind === "root") return "graph";
  return item.kind === "node" ? "" : item.kind;
}

/** @param {Item} item */
function whereOf(item) {
  const graph = item.parent && item.scene.index ? `${item.scene.title} > ` : "";
  return graph + (item.children ? [item.path, pieceOf(item)].filter(Boolean).join(", ") : item.face[1]);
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

  /**
   * It always shows the name that was found. A weight goes by that name, with the type that it has under it.
   * @param {Thing} thing
   */
  row({ item, row, was, match }) {
    const { mark } = item ?? row;
    const title = row ? (match ?? row.label) : titleOf(item);
    const kind = row ? "weight" : kindOf(item);
    let second = row ? [latest(row.type)] : [whereOf(item)];
    if (row && title === was) second = [oldOf(row.type) ?? second[0], `now ${latest(row.name)}`];
    else if (was) second.push(`was ${was}`);
    if (match && !item?.repeats && ![title, ...second].some((text) => text.includes(match))) second.push(match);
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
      tail(second.filter(Boolean).join(", "), "second"),
    );
  }
}

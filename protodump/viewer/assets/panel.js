// The details of what is selected: a box, a group, a weight or, with nothing selected, the whole model.

import { breakable, byId, classes, html, setChildren, tail } from "./elements.js";
import { heatFigure, pieceOf, titleOf } from "./faces.js";
import { heldWeightElements } from "./held.js";
import { address } from "./memory.js";
import { byChange, isWithin, neighboursOf } from "./model.js";
import { heatMapFigure, histogramFigure } from "./plots.js";
import { MARK_WORDS, SIGNS, beforeAndAfter, countOf, exact, latest, outcomeOf, sourceElement } from "./words.js";

/** @import { Model } from "./model.js" */
/** @import { Viewer } from "./viewer.js" */
/** @import { Child, Fact, FactRow, Item, Mark, OpCount, Scene, Weight } from "./types.js" */

const TOP_WEIGHTS = 5;
const GRAPH_HELP =
  "Click a layer to open it, and a node to inspect it. Drag or scroll to pan; pinch or Ctrl+scroll to zoom.";
const HELP = {
  graph: GRAPH_HELP,
  weights: "Click a layer to see only its weights, and a weight to inspect it.",
  map: "Click a cell to inspect its weight, and a kind or a layer's number to see those weights in the table.",
  run: "What running both models showed. Point at a chart or a token to read its figure.",
};
/** @type {Partial<Record<Item["kind"], string>>} */
const KIND_WORDS = { layer: "Layer", stack: "Repeats of a layer", fold: "Neighbours, folded together", root: "Graph" };

/**
 * Only a change is painted. A new name, or a value that was ignored, has the old one beside it in plain colours.
 * @param {Fact} fact
 */
function factElement(fact) {
  if (!Array.isArray(fact)) return fact && html("div", {}, breakable(fact));
  const [before, after, isChange] = fact;
  if (!isChange) return html("div", {}, breakable(after), html("div", { class: "was" }, "was ", breakable(before)));
  return [html("div", { class: "old" }, breakable(before)), html("div", { class: "new" }, breakable(after))];
}

/** @param {FactRow[]} rows */
const factTable = (rows) =>
  html(
    "table",
    {
      class: classes(
        rows.every(([label]) => label.length < 4 && label !== "op") && "slots",
        rows.every(([label]) => !label) && "unlabelled",
      ),
    },
    rows.map(([label, ...facts]) =>
      html("tr", {}, html("th", {}, breakable(label)), html("td", {}, facts.map(factElement))),
    ),
  );

/**
 * A table of those facts that are known.
 * @param {FactRow[]} rows
 */
const knownFacts = (rows) => factTable(rows.filter(([, fact]) => fact));

/**
 * A layer's path or a graph's title, with the old one if that was another.
 * @param {Item} group
 * @returns {Fact}
 */
function nameFact(group) {
  if (group.was) return [group.was, group.path];
  if (group.scene.was && !group.parent) return [group.scene.was, group.scene.title];
  return group.path;
}

/** @param {string} title @param {...Child} content */
const section = (title, ...content) => [title && html("h2", {}, title), content];

/** @param {string[]} notes */
export const noteElements = (notes = []) => notes.map((note) => html("p", { class: "note" }, breakable(note)));

export class Panel {
  /** @type {unknown[]} */
  shown = [];

  /** @param {Viewer} viewer */
  constructor(viewer) {
    this.viewer = viewer;
  }

  draw() {
    const { weight, selected, scene, step, view } = this.viewer;
    const item = selected ?? scene.root;
    const shown = [weight ?? item, step, view];
    if (shown.every((part, at) => part === this.shown[at])) return;
    this.shown = shown;
    const content = weight ? this.weight(weight) : this.item(item);
    const hadFocus = byId("details").contains(document.activeElement);
    setChildren(byId("details"), content, (weight || selected) && address.canBeShared && this.linkButton());
    byId("details").scrollTop = 0;
    if (hadFocus) byId("details").focus({ preventScroll: true });
  }

  /** @param {Item} item */
  item(item) {
    return item.children ? this.group(item) : this.box(item);
  }

  /** @param {string} title @param {Mark} mark */
  heading(title, mark) {
    return html("h3", {}, breakable(title), mark && html("span", { class: classes("pill", mark) }, MARK_WORDS[mark]));
  }

  linkButton() {
    const copy = async () => {
      this.viewer.place.saveNow();
      try {
        await navigator.clipboard.writeText(location.href);
        button.textContent = "Link copied";
      } catch {
        button.textContent = "The link is in the address bar";
      }
    };
    const button = html("button", { id: "copy-link", class: "action", click: copy }, "Copy a link to this");
    return button;
  }

  /** @param {Item} box */
  box(box) {
    const { viewer } = this;
    const rows = box.weights ?? [];
    if (box.kind === "tensor") return this.weight(rows[0]);
    /** @param {Scene} scene */
    const enter = (scene) =>
      html(
        "button",
        { class: "action", click: () => viewer.enter(scene) },
        `Enter ${scene.label} ▸`,
        scene.isChanged && html("span", { class: "pill changed" }, "changed"),
      );
    /** @param {Weight} row */
    const isOfStep = (row) => row.index === viewer.model.steps[viewer.step]?.row;
    const causes = viewer.model.steps.filter(
      ({ source, boxes }) => source && boxes.some((place) => viewer.model.item(place) === box),
    );
    const moved = rows
      .filter((row) => row.notes)
      .sort((a, b) => Number(isOfStep(b)) - Number(isOfStep(a)) || byChange(a, b));
    return [
      this.heading(box.face[0], box.mark),
      box.enters?.map((index) => enter(viewer.model.scenes[index])),
      noteElements(box.notes),
      causes.map(({ source }) => sourceElement(source)),
      moved.slice(0, TOP_WEIGHTS).map((row) => [this.weightLink(row), this.movement(row)]),
      this.sections(box),
      rows.length > 0 &&
        section(
          "Weights",
          heldWeightElements(box, rows, (row) => viewer.showWeight(row)),
        ),
      this.neighbours(box),
    ];
  }

  /** @param {Item} item */
  sections(item) {
    return Object.entries(this.viewer.model.sectionsOf(item)).map(([title, facts]) => section(title, factTable(facts)));
  }

  /** @param {Weight} row */
  weight(row) {
    const facts = knownFacts([
      ["name", row.name],
      ["layer", row.layer?.path],
      ["type", row.type],
      ["values", row.values],
      ["as stored", row.codes],
      ["compared", row.step && (row.step.startsWith("with") ? row.step : `as ${row.step}`)],
      ["outcome", outcomeOf(row)],
    ]);
    const users = row.items.filter((item) => item.kind !== "tensor");
    return [
      this.heading(row.label, row.mark),
      row.heat &&
        html(
          "p",
          { class: "lead" },
          html("b", {}, heatFigure(row)),
          /\d%/.test(heatFigure(row)) && " change, as ‖new − old‖ / ‖old‖",
        ),
      this.movement(row),
      facts,
      users.length > 0 &&
        section(
          `Users (${exact(users.length)})`,
          users.map((item) => this.boxLink(item)),
        ),
    ];
  }

  /** @param {Weight} row */
  movement(row) {
    return [
      noteElements(row.notes),
      row.map && heatMapFigure(row),
      row.histograms && histogramFigure(row),
      row.isUnplotted &&
        html("p", { class: "faint" }, "Not plotted: the weights that changed more took all that a page reads."),
    ];
  }

  /** @param {Item} group */
  group(group) {
    const { model, view } = this.viewer;
    const isModel = group === model.root;
    const totals = [model.totals[0], model.totals.at(-1)];
    const nodes = isModel ? totals.map((side) => side.nodes) : group.nodes;
    const parameters = isModel ? totals.map((side) => side.parameters) : group.parameters;
    const rows = model.weights.filter((row) => isModel || row.items.some((item) => isWithin(item, group)));
    const facts = knownFacts([
      ["name", nameFact(group)],
      ["drawn here", pieceOf(group)],
      ["repeats", group.repeats && exact(group.repeats)],
      ["parameters", beforeAndAfter(parameters, exact)],
      ["nodes", model.hasGraph && beforeAndAfter(nodes, exact)],
      [model.heatOf, group.heat && `${heatFigure(group)} at the worst`],
    ]);
    const marks = /** @type {[Mark, number][]} */ (Object.entries(group.marks ?? {}));
    const changed = rows.filter((row) => row.heat).sort(byChange);
    const showAll = () => this.viewer.showWeightsOf(group);
    return [
      this.heading(titleOf(group), group.parent ? group.mark : undefined),
      html("p", { class: "faint" }, isModel ? HELP[view] : KIND_WORDS[group.kind]),
      group.mark === "changed" &&
        html(
          "p",
          { class: "tally" },
          marks.map(([mark, count]) => html("span", { class: mark }, `${exact(count)} ${MARK_WORDS[mark]}`)),
        ),
      facts,
      this.weightLinks("Weights that changed most", changed.slice(0, TOP_WEIGHTS)),
      view === "graph" &&
        rows.length > 0 &&
        html("button", { class: "action", click: showAll }, `Show ${countOf(rows.length, "weight")} in the table`),
      group.parent && model.hasGraph && [this.sections(group), this.neighbours(group)],
      isModel && this.ops(model),
      !group.parent && this.callers(group.scene),
    ];
  }

  /**
   * The nodes that call a function or hold a subgraph, each with the graph that it lies in.
   * @param {Scene} scene
   */
  callers({ callers = [] }) {
    const boxes = callers.map((place) => this.viewer.model.item(place));
    const links = boxes.map((box, at) => [
      box.scene !== boxes[at - 1]?.scene && html("div", { class: "faint" }, "In ", breakable(box.scene.title)),
      this.boxLink(box),
    ]);
    return boxes.length > 0 && section(`Callers (${exact(boxes.length)})`, html("div", { class: "callers" }, links));
  }

  /** @param {Model} model */
  ops({ ops }) {
    /** @param {OpCount} opCount */
    const row = ({ op, counts, isDrawn }) => {
      const count = html("span", { class: "aside" }, [...new Set(counts)].map(exact).join(" → "));
      if (isDrawn)
        return html("button", { class: "step op", click: () => this.viewer.findOp(op) }, html("span", {}, op), count);
      return html(
        "div",
        { class: "step op" },
        html("span", {}, op, html("small", {}, " drawn inside their users")),
        count,
      );
    };
    return ops.length > 0 && section("Ops", ops.map(row));
  }

  /** @param {Weight} row */
  weightLink(row) {
    const aside = html("span", { class: "aside" }, heatFigure(row) || (row.mark ? row.outcome : latest(row.type)));
    return html(
      "button",
      { class: "step", title: row.label, click: () => this.viewer.showWeight(row) },
      html("span", {}, breakable(row.label)),
      aside,
    );
  }

  /** @param {string} title @param {Weight[]} rows */
  weightLinks(title, rows) {
    return (
      rows.length > 0 &&
      section(
        title,
        rows.map((row) => this.weightLink(row)),
      )
    );
  }

  /**
   * `news` is the mark of the arrow, where neither of its ends explains that.
   * @param {Item} box
   * @param {Mark} [news]
   */
  boxLink(box, news) {
    const [title, name] = box.kind === "node" ? box.face : [box.kind, box.face[0]];
    const attributes = { class: classes("step neighbour", box.mark), title: name, click: () => this.viewer.goTo(box) };
    const aside = news && html("span", { class: "aside" }, news === "added" ? "only now" : "no longer");
    return html("button", attributes, html("b", {}, box.mark && `${SIGNS[box.mark]} `, title), tail(name), aside);
  }

  /** @param {Item} item */
  neighbours(item) {
    const { sources, users } = neighboursOf(item);
    /** @param {[Item, Mark]} neighbour */
    const link = ([box, mark]) => this.boxLink(box, mark !== box.mark && mark !== item.mark ? mark : undefined);
    /** @param {string} title @param {Map<Item, Mark>} boxes */
    const list = (title, boxes) =>
      boxes.size > 0 &&
      section(`${title} (${exact(boxes.size)})`, html("div", { class: title.toLowerCase() }, [...boxes].map(link)));
    return [list("Sources", sources), list("Users", users)];
  }
}

// The state of the page of one model or diff, and all that changes it. Each action ends in `draw`.

import { READING_ZOOM } from "./camera.js";
import { Drawers } from "./drawers.js";
import { byId, onClick } from "./elements.js";
import { HEADER_HEIGHT } from "./geometry.js";
import { Graph } from "./graph.js";
import { mostChanged } from "./hottest.js";
import { VIEWS, ancestorsOf, coverOf, descendantsOf, innerGroups, isWithin, setOpen } from "./model.js";
import { Outline } from "./outline.js";
import { openTopOfOutline } from "./overview.js";
import { Panel } from "./panel.js";
import { Place } from "./place.js";
import { RunView } from "./run_view.js";
import { OP_PREFIX, Search } from "./search.js";
import { Summary } from "./summary.js";
import { Table } from "./table.js";
import { Toolbar } from "./toolbar.js";
import { WeightMap } from "./weight_map.js";

/** @import { Model } from "./model.js" */
/** @import { Item, PageLink, SavedView, Scene, View, Weight } from "./types.js" */

// A change in more places than this is shown by the layers that hold it.
const MOST_REVEALED = 14;

export class Viewer {
  /** @type {Model | null} */
  model = null;
  /** @type {Scene | null} */
  scene = null;
  /** @type {View} */
  view = "graph";
  /** @type {Item | null} */
  selected = null;
  /** @type {Item[]} What belongs with the selected item. */
  related = [];
  /** @type {Weight | null} */
  weight = null;
  step = -1;
  isAtStep = false;
  /** @type {Item[]} The nodes through which this scene was entered. */
  trail = [];
  /** @type {Set<Item>} The groups that the last jump opened. */
  revealed = new Set();
  /** @type {Set<Scene>} Those that have had their first view. */
  started = new Set();
  /** @type {Item | null} */
  clicked = null;

  constructor() {
    this.place = new Place(this);
    this.drawers = new Drawers();
    this.graph = new Graph(this);
    this.outline = new Outline(this);
    this.summary = new Summary(this);
    this.search = new Search(this);
    this.table = new Table(this);
    this.map = new WeightMap(this);
    this.run = new RunView(this);
    this.panel = new Panel(this);
    this.toolbar = new Toolbar(this);
    onClick("skip", () => this.graph.focus());
  }

  /** @param {Model} model @param {PageLink} link @param {SavedView | null} saved */
  load(model, link, saved) {
    this.model = model;
    this.scene = null;
    this.select(null);
    this.step = -1;
    this.trail = [];
    this.revealed = new Set();
    this.started = new Set();
    this.drawers.close();
    for (const part of [this.toolbar, this.summary, this.search, this.table, this.map, this.run]) part.load(model);
    this.setView(model.views[0]);
    this.setScene(model.scenes[0]);
    if (!model.hasGraph) openTopOfOutline(model.root);
    this.place.goTo(link, saved);
    this.draw();
  }

  unload() {
    this.place.forget();
    this.model = null;
    this.graph.shown = null;
    byId("skip").hidden = true;
  }

  draw() {
    this.toolbar.draw();
    this.summary.draw();
    this.outline.draw();
    this.panel.draw();
    const parts = { graph: this.graph, run: this.run, map: this.map, weights: this.table };
    parts[this.view].draw();
    this.place.arrive();
  }

  // Steps that leave the drawing to their caller

  /** @param {View} view */
  setView(view) {
    this.view = view;
    for (const name of VIEWS) byId(name).hidden = name !== view;
    byId("skip").hidden = view !== "graph";
  }

  /**
   * The graph must be on the screen to know how much of a new scene fits.
   * @param {Scene} scene
   */
  setScene(scene) {
    if (scene === this.scene) return;
    this.scene = scene;
    if (!this.model.hasGraph) return;
    this.setView("graph");
    if (this.started.has(scene)) {
      this.graph.update();
      this.graph.camera.frame(scene.root, READING_ZOOM);
    } else {
      this.graph.showOverview();
    }
    this.started.add(scene);
  }

  /** @param {Item | null} item @param {Item[]} related @param {Weight | null} weight */
  select(item, related = [], weight = null) {
    this.selected = item?.parent ? item : null;
    this.related = related;
    this.weight = weight;
    this.isAtStep = false;
  }

  /** @param {Item} [anchor] */
  relayOut(anchor) {
    if (this.model.hasGraph) this.graph.update(anchor);
  }

  /**
   * Open what hides some items, and close what the last jump opened.
   * @param {Item[]} items
   */
  reveal(items) {
    if (items[0].scene !== this.scene) this.trail = [];
    this.setScene(items[0].scene);
    for (const group of this.revealed) setOpen(group, false);
    this.revealed = new Set(items.flatMap(ancestorsOf).filter((group) => !group.isOpen));
    for (const group of this.revealed) setOpen(group, true);
    this.relayOut();
    if (this.view === "graph") this.graph.frame(items);
  }

  /** @param {Weight} row @param {Item} item */
  selectWeight(row, item = null) {
    if (this.view === "weights" && !this.table.passes(row)) this.table.clearFilters();
    this.select(item, [], row);
  }

  // What was selected in the graph: a layer's weights, or a node's.
  selectInTable() {
    const { selected, table } = this;
    if (selected?.children) {
      table.layer = selected;
      return;
    }
    if (!table.lastSelected?.items.includes(selected)) table.layer = null;
    const row = table.rowFor(selected);
    if (row) this.select(table.layer, [], row);
  }

  // While the table is filtered, the arrows keep to the rows that it shows.
  reachableSteps() {
    const { model, table } = this;
    const all = [...model.steps.keys()];
    if (this.view !== "weights" || !table.isFiltered) return all;
    const rows = model.steps.map(({ row }) => model.weights[row]);
    return all.filter((step) => rows[step] && table.passes(rows[step]));
  }

  // Actions

  /** @param {View} view */
  show(view) {
    const isFromGraph = this.view === "graph";
    this.setView(view);
    if (view === "weights" && isFromGraph) this.selectInTable();
    if (view === "graph" && this.weight) this.goTo(this.weight.items[0]);
    else this.draw();
  }

  /**
   * A click on an item of the graph. `clicks` is 0 for the keyboard.
   * @param {Item} item
   * @param {number} clicks
   */
  activate(item, clicks) {
    if (clicks > 1 && this.clicked?.children) return;
    this.clicked = item;
    if (item.enters && (clicks > 1 || (!clicks && item === this.selected))) {
      this.enter(this.model.scenes[item.enters[0]]);
      return;
    }
    if (!clicks && item === this.selected && !item.children) {
      this.drawers.openPanel();
      byId("details").focus();
      return;
    }
    this.select(item);
    if (item.children) {
      this.toggle(item);
      return;
    }
    this.drawers.openPanel();
    this.graph.camera.include(item);
    this.draw();
  }

  /** @param {Item} group */
  toggle(group) {
    setOpen(group, !group.isOpen);
    this.revealed.clear();
    this.relayOut(group);
    if (this.view === "graph" && group.isOpen) this.graph.camera.include(group);
    else if (this.view === "graph") this.graph.settleAround(group);
    this.draw();
  }

  /** @param {Item | null} item */
  moveTo(item) {
    this.select(item);
    if (item) this.graph.camera.include(item.isOpen ? { ...item, height: HEADER_HEIGHT } : item);
    this.draw();
  }

  /** @param {Item} item */
  goTo(item) {
    this.setView(this.model.hasGraph ? "graph" : "weights");
    if (!this.model.hasGraph) {
      const group = item.children ? item : item.parent;
      this.table.layer = group.parent ? group : null;
    }
    this.reveal([item]);
    this.select(item);
    this.draw();
  }

  /**
   * From the outline. A click also opens the layer, or closes it if it was already picked.
   * @param {Item} group
   * @param {boolean} isClick
   */
  pickLayer(group, isClick) {
    const toggles = isClick && this.outline.canOpen(group) && (!group.isOpen || group === this.selected);
    this.select(group);
    if (["map", "run"].includes(this.view)) this.setView(this.model.hasGraph ? "graph" : "weights");
    if (this.view === "weights") this.table.layer = group === this.model.root ? null : group;
    else this.graph.frame([group]);
    byId("rows").scrollTop = 0;
    if (isClick && !innerGroups(group).length) this.drawers.close();
    if (toggles) this.toggle(group);
    else this.draw();
  }

  /** @param {number} step */
  pickStep(step) {
    this.drawers.openPanel();
    this.goToStep(step);
  }

  /** @param {number} by */
  stepBy(by) {
    const steps = this.reachableSteps();
    if (!steps.length) return;
    if (by > 0) this.goToStep(steps.find((step) => step > this.step) ?? steps[0]);
    else this.goToStep(steps.findLast((step) => step < this.step) ?? steps.at(-1));
  }

  /** @param {number} step */
  goToStep(step) {
    const { model } = this;
    const { boxes, row, isCause } = model.steps[step];
    const weight = model.weights[row];
    const own = boxes.filter(([scene]) => scene === boxes[0][0]).map((place) => model.item(place));
    if (weight && this.view === "run" && !model.hasGraph) this.setView("map");
    if (weight && ["weights", "map"].includes(this.view)) {
      this.selectWeight(weight);
    } else {
      if (model.hasGraph) this.setView("graph");
      const items = isCause || weight ? own.slice(0, 1) : fewItemsFor(own);
      this.reveal(items);
      this.select(items[0], own);
    }
    this.step = step;
    this.isAtStep = true;
    this.draw();
  }

  /** @param {Weight} row @param {boolean} isClick */
  pickWeight(row, isClick) {
    if (isClick) this.drawers.openPanel();
    this.selectWeight(row, this.selected);
    this.draw();
  }

  /** @param {Weight} row */
  showWeight(row) {
    this.setView("weights");
    this.selectWeight(row);
    this.draw();
  }

  /** @param {Item} group */
  showWeightsOf(group) {
    this.drawers.close();
    this.setView("weights");
    this.table.clearFilters();
    this.pickLayer(group, false);
  }

  /** @param {Weight[]} rows @param {string} title */
  showRows(rows, title) {
    this.drawers.close();
    this.setView("weights");
    this.select(null);
    this.table.showOnly(rows, title);
    this.table.refill();
  }

  /** @param {string} op */
  findOp(op) {
    this.drawers.openSidebar();
    this.search.find(OP_PREFIX + op);
    byId("search").focus();
  }

  // Open everything in the selected group, or else in the scene. The selected box stays in view, or else the change.
  openAll() {
    const group = this.selected?.children ? this.selected : this.scene.root;
    for (const item of [group, ...descendantsOf(group)]) if (item.children) setOpen(item, true);
    this.revealed.clear();
    this.relayOut();
    const boxes = descendantsOf(group).filter((item) => !item.children);
    const picked = [this.selected, ...this.related].find((item) => boxes.includes(item));
    this.graph.frame([picked ?? mostChanged(boxes) ?? boxes[0] ?? group]);
    this.draw();
  }

  showOverview() {
    this.revealed.clear();
    this.select(null);
    this.graph.showOverview();
    this.draw();
  }

  /**
   * Into a subgraph or a function. From the selected node, Back returns to that very node.
   * @param {Scene} scene
   */
  enter(scene) {
    const isCalledHere = this.selected?.enters?.includes(scene.index);
    this.trail = isCalledHere ? [...this.trail, this.selected] : [];
    this.setScene(scene);
    this.select(null);
    this.draw();
  }

  leave() {
    const { model, scene } = this;
    const trail = this.trail.slice(0, -1);
    this.goTo(this.trail.at(-1) ?? (scene.callers ? model.item(scene.callers[0]) : model.root));
    this.trail = trail;
  }
}

/**
 * The boxes of one change, or the groups that hold them if they are many.
 * @param {Item[]} boxes
 */
function fewItemsFor(boxes) {
  const items = coverOf(boxes);
  if (items.length <= MOST_REVEALED) return items;
  const holder = ancestorsOf(items[0]).find((group) => items.every((item) => isWithin(item, group)));
  return holder.children.filter((child) => items.some((item) => isWithin(item, child)));
}

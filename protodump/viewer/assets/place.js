// Where the reader is. A link names the change, item or weight; a reload, and the browser's Back, also get
// back all the rest of the view.

import { address } from "./memory.js";
import { placeOf, setOpen } from "./model.js";

/** @import { Viewer } from "./viewer.js" */
/** @import { ItemPlace, PageLink, SavedView } from "./types.js" */

// Browsers limit how often the history may be written.
const SAVE_INTERVAL = 350;
const FEW_BOXES = 4;

export class Place {
  savedAt = -Infinity;
  timer = 0;
  /** @type {string | undefined} */
  modelNumber;
  /** @type {{ link: PageLink, view: SavedView } | null} What the history's current entry should hold. */
  entry = null;
  // A key that is held, or an arrow, passes too many places for each to get an entry.
  isPassing = false;

  /** @param {Viewer} viewer */
  constructor(viewer) {
    this.viewer = viewer;
    /** @param {{ repeat?: boolean, key?: string } & Event} event */
    const onInput = ({ repeat, key = "" }) => {
      this.isPassing = repeat || /^(Arrow|Page)/.test(key);
    };
    for (const type of ["keydown", "pointerdown"]) addEventListener(type, onInput, true);
  }

  /**
   * `link` is what the address says, and `saved` the view that the history has for it.
   * @param {PageLink} link
   * @param {SavedView | null} saved
   */
  goTo(link, saved) {
    this.modelNumber = link.model;
    this.forget();
    if (saved?.shape === this.shape) this.restore(saved);
    else this.follow(link);
    this.forget();
  }

  // The history is at another entry now, which must not get what was meant for the last.
  forget() {
    clearTimeout(this.timer);
    this.entry = null;
  }

  // Tells a view of this page from one of a page that the same file held before.
  get shape() {
    const { names, steps, weights, scenes } = this.viewer.model;
    return [
      names,
      steps.length,
      weights.length,
      scenes.map((scene) => `${scene.root.index}/${scene.items.length}`),
    ].join();
  }

  get link() {
    const { model, selected, weight, view, step, isAtStep } = this.viewer;
    /** @type {PageLink} */
    const link = {};
    if (this.modelNumber) link.model = this.modelNumber;
    if (view !== model.views[0]) link.view = view;
    if (isAtStep) link.change = String(step + 1);
    else if (weight) link.weight = String(weight.index + 1);
    else if (selected) link.item = placeOf(selected).join(".");
    return link;
  }

  /** @param {PageLink} link */
  follow(link) {
    const { viewer } = this;
    const { model } = viewer;
    const stepNumber = Number(link.change) - 1;
    const step = model.steps[stepNumber];
    const weight = model.weights[Number(link.weight) - 1];
    const item = link.item && model.item(link.item.split(".").map(Number));
    const isOneSmallChange = model.steps.length === 1 && model.steps[0].boxes.length <= FEW_BOXES;
    const view = model.views.find((name) => name === link.view);
    if (view) viewer.setView(view);
    if (step || weight || item) viewer.drawers.openPanel();
    if (step) viewer.goToStep(stepNumber);
    else if (weight && viewer.view === "map") viewer.pickWeight(weight, false);
    else if (weight) viewer.showWeight(weight);
    else if (item && view === "weights") viewer.showWeightsOf(item.children ? item : item.parent);
    else if (item) viewer.goTo(item);
    else if (isOneSmallChange && viewer.view !== "run") viewer.goToStep(0);
  }

  // After an action. One that led to another place gets an entry of its own in the history.
  arrive() {
    const { entry, link, view } = this;
    const isElsewhere =
      entry && (JSON.stringify(entry.link) !== JSON.stringify(link) || entry.view.scene !== view.scene);
    if (isElsewhere && !this.isPassing) {
      if (this.timer) this.write();
      address.write(link, view, "pushState");
    }
    this.save();
  }

  save() {
    if (!this.viewer.model) return;
    this.entry = { link: this.link, view: this.view };
    clearTimeout(this.timer);
    const wait = this.savedAt + SAVE_INTERVAL - performance.now();
    if (wait > 0) this.timer = setTimeout(() => this.write(), wait);
    else this.write();
  }

  saveNow() {
    this.savedAt = -Infinity;
    this.save();
  }

  write() {
    clearTimeout(this.timer);
    this.timer = 0;
    this.savedAt = performance.now();
    if (this.entry) address.write(this.entry.link, this.entry.view);
  }

  /** @returns {SavedView} */
  get view() {
    const { model, scene, started, selected, related, trail, weight, step, isAtStep, view, graph, table } = this.viewer;
    return {
      shape: this.shape,
      open: model.groups.filter((group) => group.isOpen).map(placeOf),
      started: [...started].map(({ index }) => index),
      scene: scene.index,
      selected: selected && placeOf(selected),
      related: related.map(placeOf),
      trail: trail.map(placeOf),
      weight: weight?.index,
      camera: { x: graph.camera.x, y: graph.camera.y, zoom: graph.camera.zoom },
      table: table.state,
      step,
      isAtStep,
      view,
    };
  }

  /** @param {SavedView} saved */
  restore(saved) {
    const { viewer } = this;
    const { model } = viewer;
    /** @param {ItemPlace} place */
    const item = (place) => model.item(place);
    const open = new Set(saved.open.map(item));
    for (const group of model.groups) setOpen(group, open.has(group));
    viewer.started = new Set(saved.started.map((index) => model.scenes[index]));
    viewer.setView(model.hasGraph ? "graph" : saved.view);
    viewer.setScene(model.scenes[saved.scene]);
    viewer.relayOut();
    viewer.select(saved.selected && item(saved.selected), saved.related.map(item), model.weights[saved.weight]);
    viewer.trail = (saved.trail ?? []).map(item);
    viewer.revealed.clear();
    viewer.step = saved.step;
    viewer.isAtStep = saved.isAtStep;
    const { camera } = viewer.graph;
    camera.x = saved.camera.x;
    camera.y = saved.camera.y;
    camera.zoom = saved.camera.zoom;
    viewer.table.setState(saved.table);
    viewer.setView(saved.view);
  }
}

// The controls around the graph and the table.

import { ZOOM_STEP } from "./camera.js";
import { byId, html, onClick, setChildren } from "./elements.js";
import { innerGroups } from "./model.js";
import { MARKS, MARK_WORDS, SIGNS, countOf, exact } from "./words.js";

/** @import { Model } from "./model.js" */
/** @import { Viewer } from "./viewer.js" */
/** @import { Scene } from "./types.js" */

export class Toolbar {
  /** @param {Viewer} viewer */
  constructor(viewer) {
    this.viewer = viewer;
    this.sceneMenu = /** @type {HTMLSelectElement} */ (byId("scene"));
    const { graph } = viewer;
    const actions = {
      "show-graph": () => viewer.show("graph"),
      "show-weights": () => viewer.show("weights"),
      previous: () => viewer.stepBy(-1),
      next: () => viewer.stepBy(1),
      leave: () => viewer.leave(),
      "open-all": () => viewer.openAll(),
      overview: () => viewer.showOverview(),
      "zoom-in": () => graph.camera.zoomBy(ZOOM_STEP),
      "zoom-out": () => graph.camera.zoomBy(1 / ZOOM_STEP),
      fit: () => graph.fit(),
    };
    for (const [id, action] of Object.entries(actions)) onClick(id, action);
    this.sceneMenu.addEventListener("change", () => viewer.enter(viewer.model.scenes[Number(this.sceneMenu.value)]));
  }

  /** @param {Model} model */
  load(model) {
    /** @param {Scene} scene */
    const option = ({ index, title, was, isChanged }) =>
      html("option", { value: index }, isChanged && `${SIGNS.changed} `, title, was && ` (was ${was})`);
    setChildren(this.sceneMenu, model.scenes.map(option));
    byId("scenes").hidden = model.scenes.length < 2;
    byId("show-graph").hidden = !model.hasGraph;
    byId("show-weights").hidden = model.hasGraph && !model.weights.length;
    byId("stepper").hidden = !model.steps.length;
    const marks = new Set(
      model.isDiff ? model.scenes.flatMap((scene) => scene.items.map((item) => item.parent && item.mark)) : [],
    );
    const keys = MARKS.filter((mark) => marks.has(mark));
    setChildren(
      byId("legend"),
      keys.map((mark) => html("span", { class: mark }, `${SIGNS[mark]} ${MARK_WORDS[mark]}`)),
      model.topHeat && html("span", { class: "scale" }, html("i"), `worst ${model.heatOf}, up to ${model.topHeat[1]}`),
    );
  }

  draw() {
    const { model, scene, step, view } = this.viewer;
    const count = model.steps.length;
    for (const name of ["graph", "weights"]) byId(`show-${name}`).setAttribute("aria-pressed", String(name === view));
    setChildren(
      byId("position"),
      step < 0
        ? countOf(count, "change")
        : [html("span", { class: "roomy" }, "Change "), `${exact(step + 1)} of ${exact(count)}`],
    );
    this.sceneMenu.value = String(scene.index);
    byId("leave").hidden = scene.index === 0;
    for (const id of ["open-all", "overview"]) byId(id).hidden = !innerGroups(scene.root).length;
  }
}

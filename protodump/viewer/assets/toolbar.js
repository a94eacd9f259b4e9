// The controls around the graph and the table.

import { ZOOM_STEP } from "./camera.js";
import { byId, html, onClick, setChildren } from "./elements.js";
import { VIEWS, innerGroups } from "./model.js";
import { MARKS, MARK_WORDS, SIGNS, exact } from "./words.js";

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
    for (const view of VIEWS) onClick(`show-${view}`, () => viewer.show(view));
    this.sceneMenu.addEventListener("change", () => viewer.enter(viewer.model.scenes[Number(this.sceneMenu.value)]));
  }

  /** @param {Model} model */
  load(model) {
    /** @param {Scene} scene */
    const option = ({ index, title, was, isChanged }) =>
      html("option", { value: index }, isChanged && `${SIGNS.changed} `, title, was && ` (was ${was})`);
    setChildren(this.sceneMenu, model.scenes.map(option));
    byId("scenes").hidden = model.scenes.length < 2;
    for (const view of VIEWS) byId(`show-${view}`).hidden = !model.views.includes(view);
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
    const noun = count === 1 ? " change" : " changes";
    for (const name of VIEWS) byId(`show-${name}`).setAttribute("aria-pressed", String(name === view));
    setChildren(
      byId("position"),
      step < 0
        ? [exact(count), html("span", { class: "wide" }, noun)]
        : [html("span", { class: "roomy" }, "Change "), `${exact(step + 1)} of ${exact(count)}`],
    );
    const isStuck = !this.viewer.reachableSteps().length;
    for (const id of ["previous", "next"]) byId(id).toggleAttribute("disabled", isStuck);
    this.sceneMenu.value = String(scene.index);
    byId("leave").hidden = scene.index === 0;
    for (const id of ["open-all", "overview"]) byId(id).hidden = !innerGroups(scene.root).length;
  }
}

// The controls around the graph and the table.

const ZOOM_STEP = 1.3;

class Toolbar {
  constructor(viewer) {
    this.viewer = viewer;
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
    byId("scene").addEventListener("change", (event) => viewer.enter(viewer.model.scenes[event.target.value]));
  }

  load(model) {
    const option = ({ index, title, was, isChanged }) =>
      html("option", { value: index }, isChanged && `${SIGNS.changed} `, title, was && ` (was ${was})`);
    setChildren(byId("scene"), model.scenes.map(option));
    byId("scenes").hidden = model.scenes.length < 2;
    byId("show-graph").hidden = !model.hasGraph;
    byId("show-weights").hidden = model.hasGraph && !model.weights.length;
    byId("stepper").hidden = !model.steps.length;
    const marks = new Set(
      model.isDiff ? model.scenes.flatMap((scene) => scene.items.map((item) => item.parent && item.mark)) : [],
    );
    const keys = Object.keys(SIGNS).filter((mark) => marks.has(mark));
    setChildren(
      byId("legend"),
      keys.map((mark) => html("span", { class: mark }, `${SIGNS[mark]} ${MARK_WORDS[mark]}`)),
      model.topHeat && html("span", { class: "scale" }, html("i"), `worst ${model.heatOf}, up to ${model.topHeat[1]}`),
    );
  }

  draw() {
    const { model, scene, step, view } = this.viewer,
      count = model.steps.length;
    for (const each of ["graph", "weights"]) byId(`show-${each}`).setAttribute("aria-pressed", each === view);
    setChildren(
      byId("position"),
      step < 0
        ? countOf(count, "change")
        : [html("span", { class: "roomy" }, "Change "), `${exact(step + 1)} of ${exact(count)}`],
    );
    byId("scene").value = scene.index;
    byId("leave").hidden = scene.index === 0;
    byId("open-all").hidden = byId("overview").hidden = !innerGroups(scene.root).length;
  }
}

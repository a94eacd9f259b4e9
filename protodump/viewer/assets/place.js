// Where the reader is. A link names the change, item or weight; a reload also gets back all the rest of the view.

// Browsers limit how often the history may be written.
const SAVE_INTERVAL = 350;
const FEW_BOXES = 4;

class Place {
  constructor(viewer) {
    Object.assign(this, { viewer, savedAt: -Infinity });
  }

  // `link` is what the address says, and `saved` the view that the history has for it.
  goTo(link, saved) {
    this.modelNumber = link.model;
    if (saved?.shape === this.shape) this.restore(saved);
    else this.follow(link);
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
    const { model, selected, weight, view, step, isAtStep } = this.viewer,
      link = {};
    if (this.modelNumber) link.model = this.modelNumber;
    if (model.hasGraph && view === "weights") link.view = view;
    if (isAtStep) link.change = step + 1;
    else if (weight) link.weight = weight.index + 1;
    else if (selected) link.item = placeOf(selected).join(".");
    return link;
  }

  follow(link) {
    const { viewer } = this,
      { model } = viewer;
    const step = model.steps[link.change - 1],
      weight = model.weights[link.weight - 1];
    const item = link.item && model.item(link.item.split(".").map(Number));
    const isOneSmallChange = model.steps.length === 1 && model.steps[0].boxes.length <= FEW_BOXES;
    if (link.view === "weights") viewer.setView("weights");
    if (step || weight || item) viewer.drawers.openPanel();
    if (step) viewer.goToStep(link.change - 1);
    else if (weight) viewer.showWeight(weight);
    else if (item && link.view) viewer.showWeightsOf(item.children ? item : item.parent);
    else if (item) viewer.goTo(item);
    else if (isOneSmallChange) viewer.goToStep(0);
  }

  save() {
    clearTimeout(this.timer);
    const wait = this.savedAt + SAVE_INTERVAL - performance.now();
    if (wait > 0) this.timer = setTimeout(() => this.saveNow(), wait);
    else this.saveNow();
  }

  saveNow() {
    const { model, scene, started, selected, related, weight, step, isAtStep, view, graph, table } = this.viewer;
    if (!model) return;
    this.savedAt = performance.now();
    address.write(this.link, {
      shape: this.shape,
      open: model.groups.filter((group) => group.isOpen).map(placeOf),
      started: [...started].map((each) => each.index),
      scene: scene.index,
      selected: selected && placeOf(selected),
      related: related.map(placeOf),
      weight: weight?.index,
      camera: { x: graph.camera.x, y: graph.camera.y, zoom: graph.camera.zoom },
      table: table.state,
      step,
      isAtStep,
      view,
    });
  }

  restore(saved) {
    const { viewer } = this,
      { model } = viewer,
      item = (place) => model.item(place);
    const open = new Set(saved.open.map(item));
    for (const group of model.groups) setOpen(group, open.has(group));
    viewer.started = new Set(saved.started.map((index) => model.scenes[index]));
    viewer.setScene(model.scenes[saved.scene]);
    viewer.relayOut();
    viewer.select(saved.selected && item(saved.selected), saved.related.map(item), model.weights[saved.weight]);
    Object.assign(viewer, { step: saved.step, isAtStep: saved.isAtStep });
    Object.assign(viewer.graph.camera, saved.camera);
    viewer.table.setState(saved.table);
    viewer.setView(saved.view);
  }
}

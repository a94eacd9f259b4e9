// The state of the page of one model or diff, and all that changes it. Each action ends in `draw`.

// A change in more places than this is shown by the layers that hold it.
const MOST_REVEALED = 14;

class Viewer {
  constructor() {
    this.place = new Place(this);
    this.drawers = new Drawers();
    this.graph = new Graph(this);
    this.outline = new Outline(this);
    this.summary = new Summary(this);
    this.search = new Search(this);
    this.table = new Table(this);
    this.panel = new Panel(this);
    this.toolbar = new Toolbar(this);
  }

  load(model, link, saved) {
    Object.assign(this, { model, selected: null, weight: null, related: [], step: -1, isAtStep: false });
    Object.assign(this, { scene: null, trail: [], revealed: new Set(), started: new Set() });
    this.drawers.close();
    for (const part of [this.toolbar, this.summary, this.search, this.table]) part.load(model);
    this.setView(model.hasGraph ? "graph" : "weights");
    this.setScene(model.scenes[0]);
    if (!model.hasGraph) openTopOfOutline(model.root);
    this.place.goTo(link, saved);
    this.draw();
  }

  unload() {
    this.model = this.graph.shown = null;
  }

  draw() {
    this.toolbar.draw();
    this.summary.draw();
    this.outline.draw();
    this.panel.draw();
    (this.view === "graph" ? this.graph : this.table).draw();
    this.place.save();
  }

  // Steps that leave the drawing to their caller

  setView(view) {
    this.view = view;
    byId("graph").hidden = view !== "graph";
    byId("weights").hidden = view !== "weights";
  }

  // The graph must be on the screen to know how much of a new scene fits.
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

  select(item, related = [], weight = null) {
    Object.assign(this, { selected: item?.parent ? item : null, related, weight, isAtStep: false });
  }

  relayOut(anchor) {
    if (this.model.hasGraph) this.graph.update(anchor);
  }

  // Open what hides some items, and close what the last jump opened.
  reveal(items) {
    if (items[0].scene !== this.scene) this.trail = [];
    this.setScene(items[0].scene);
    for (const group of this.revealed) setOpen(group, false);
    this.revealed = new Set(items.flatMap(ancestorsOf).filter((group) => !group.isOpen));
    for (const group of this.revealed) setOpen(group, true);
    this.relayOut();
    if (this.view === "graph") this.graph.frame(items);
  }

  selectWeight(row, item = null) {
    if (!this.table.passes(row)) this.table.clearFilters();
    this.select(item, [], row);
  }

  // Actions

  show(view) {
    this.setView(view);
    if (view === "weights") this.table.layer = this.selected?.children ? this.selected : null;
    if (view === "graph" && this.weight) return this.goTo(this.weight.items[0]);
    this.draw();
  }

  // A click on an item of the graph. `clicks` is 0 for the keyboard.
  activate(item, clicks) {
    if (clicks > 1 && this.clicked?.children) return;
    this.clicked = item;
    if (item.enters && (clicks > 1 || (!clicks && item === this.selected)))
      return this.enter(this.model.scenes[item.enters[0]]);
    this.select(item);
    if (item.children) return this.toggle(item);
    this.drawers.openPanel();
    this.graph.camera.include(item);
    this.draw();
  }

  toggle(group) {
    setOpen(group, !group.isOpen);
    this.revealed.clear();
    this.relayOut(group);
    if (this.view === "graph") this.graph.camera.include(group);
    this.draw();
  }

  moveTo(item) {
    this.select(item);
    if (item) this.graph.camera.include(item.isOpen ? { ...item, height: HEADER_HEIGHT } : item);
    this.draw();
  }

  goTo(item) {
    if (this.model.hasGraph) this.setView("graph");
    else this.table.layer = item.parent ? (item.children ? item : item.parent) : null;
    this.reveal([item]);
    this.select(item);
    this.draw();
  }

  // From the outline. A click also opens the layer, or closes it if it was already picked.
  pickLayer(group, isClick) {
    const toggles = isClick && this.outline.canOpen(group) && (!group.isOpen || group === this.selected);
    this.select(group);
    if (this.view === "weights") this.table.layer = group === this.model.root ? null : group;
    else this.graph.frame([group]);
    byId("rows").scrollTop = 0;
    if (isClick && !innerGroups(group).length) this.drawers.close();
    if (toggles) this.toggle(group);
    else this.draw();
  }

  pickStep(step) {
    this.drawers.openPanel();
    this.goToStep(step);
  }

  stepBy(by) {
    const count = this.model.steps.length;
    if (count) this.goToStep(this.step < 0 && by < 0 ? count - 1 : (this.step + by + count) % count);
  }

  goToStep(step) {
    const { model } = this,
      { boxes, row, isCause } = model.steps[step],
      weight = model.weights[row];
    const own = boxes.filter(([scene]) => scene === boxes[0][0]).map((place) => model.item(place));
    if (weight && this.view === "weights") {
      this.selectWeight(weight);
    } else {
      if (model.hasGraph) this.setView("graph");
      const items = isCause || weight ? own.slice(0, 1) : fewItemsFor(own);
      this.reveal(items);
      this.select(items[0], own);
    }
    Object.assign(this, { step, isAtStep: true });
    this.draw();
  }

  pickWeight(row, isClick) {
    if (isClick) this.drawers.openPanel();
    this.selectWeight(row, this.selected);
    this.draw();
  }

  showWeight(row) {
    this.setView("weights");
    this.selectWeight(row);
    this.draw();
  }

  showWeightsOf(group) {
    this.drawers.close();
    this.setView("weights");
    this.table.clearFilters();
    this.pickLayer(group, false);
  }

  showChangedWeights() {
    this.showWeightsOf(this.model.root);
    this.table.setState({ ...this.table.state, column: "change", isReversed: false, isOnlyChanged: true });
    this.draw();
  }

  findOp(op) {
    this.drawers.openSidebar();
    this.search.find(OP_PREFIX + op);
    byId("search").focus();
  }

  // Open everything in the selected group, or else in the scene.
  openAll() {
    const group = this.selected?.children ? this.selected : this.scene.root;
    for (const each of [group, ...descendantsOf(group)]) if (each.children) setOpen(each, true);
    this.revealed.clear();
    this.relayOut();
    const first = descendantsOf(group).find((each) => !each.children);
    this.graph.frame([this.selected?.children ? group : (this.selected ?? first ?? group)]);
    this.draw();
  }

  showOverview() {
    this.revealed.clear();
    this.select(null);
    this.graph.showOverview();
    this.draw();
  }

  // Into a subgraph or a function. From the selected node, Back returns to that very node.
  enter(scene) {
    const isCalledHere = this.selected?.enters?.includes(scene.index);
    this.trail = isCalledHere ? [...this.trail, this.selected] : [];
    this.setScene(scene);
    this.select(null);
    this.draw();
  }

  leave() {
    const { model, scene } = this,
      trail = this.trail.slice(0, -1);
    this.goTo(this.trail.at(-1) ?? (scene.caller ? model.item(scene.caller) : model.root));
    this.trail = trail;
  }
}

// The boxes of one change, or the groups that hold them if they are many.
function fewItemsFor(boxes) {
  const items = coverOf(boxes);
  if (items.length <= MOST_REVEALED) return items;
  const holder = ancestorsOf(items[0]).find((group) => items.every((item) => isWithin(item, group)));
  return holder.children.filter((child) => items.some((item) => isWithin(item, child)));
}

// The graph of one scene: which groups are open, what is in view, and which box has the keyboard.

class Graph {
  constructor(viewer) {
    this.viewer = viewer;
    this.camera = new Camera(byId("canvas"), () => this.drawSoon());
    this.drawing = new Drawing(viewer);
    byId("canvas").addEventListener("focusin", (event) => {
      if (event.target.matches(":focus-visible") && !this.isRestoringFocus) this.bringIntoView(this.cursor);
    });
  }

  get hasFocus() {
    return byId("canvas").contains(document.activeElement);
  }

  // Lay the scene out again. The top of `anchor` stays where it is on the screen.
  update(anchor) {
    const { scene, model } = this.viewer,
      middle = () => anchor.left + anchor.width / 2;
    const before = anchor && this.shown.includes(anchor) && { x: middle(), y: anchor.top };
    this.hadFocus ||= this.hasFocus;
    this.shown = layOut(scene.root, model);
    this.drawing.reset(this.shown, model);
    if (before) {
      this.camera.x += middle() - before.x;
      this.camera.y += anchor.top - before.y;
    }
  }

  drawSoon() {
    this.frameRequest ||= requestAnimationFrame(() => {
      this.frameRequest = 0;
      if (!this.shown || !this.camera.width) return;
      if (this.drawing.draw(this.camera, this.cursor)) this.decorate();
      this.viewer.place.save();
    });
  }

  draw() {
    const { scene, selected } = this.viewer;
    this.hadFocus ||= this.hasFocus;
    const wanted = [selected, this.cursor, scene.root.children[0]].find((item) => item?.parent && item.scene === scene);
    this.cursor = wanted && shownFor(wanted);
    this.drawing.draw(this.camera, this.cursor);
    this.decorate();
    if (this.hadFocus) this.focus();
    this.hadFocus = false;
  }

  decorate() {
    const { selected, related } = this.viewer;
    this.drawing.decorate(selected && shownFor(selected), new Set(related.map(shownFor)), this.cursor);
  }

  focus() {
    this.isRestoringFocus = true;
    if (this.cursor) this.drawing.buttonOf(this.cursor)?.focus({ preventScroll: true });
    this.isRestoringFocus = false;
  }

  showOverview() {
    const { scene, model } = this.viewer,
      { root } = scene;
    openTopOfGraph(root, model, this.camera);
    this.update();
    this.camera.frame(root, READING_ZOOM);
    const marked = this.shown.filter((item) => item.mark && !item.isOpen);
    if (root.children.length) this.camera.include(marked.sort(byChange)[0] ?? root.children[0]);
  }

  fit() {
    this.camera.frame(this.viewer.scene.root, LEAST_ZOOM);
    this.drawSoon();
  }

  // Centre some items at a legible size. If they do not all fit, the first stays in view.
  frame(items) {
    this.camera.frame(boundsOf(items), READING_ZOOM);
    this.camera.include(items[0]);
  }

  bringIntoView(item) {
    this.camera.include(item);
    this.drawSoon();
  }

  // The nearest box or header in a direction, such as [0, 1] for down.
  neighbour([right, down]) {
    const spot = (item) => ({ x: item.left + item.width / 2, y: item.top }),
      from = spot(this.cursor);
    let best = null,
      least = Infinity;
    for (const item of this.shown.filter((each) => each.parent)) {
      const to = spot(item),
        ahead = (to.x - from.x) * right + (to.y - from.y) * down;
      const aside = Math.abs(right ? to.y - from.y : to.x - from.x);
      const cost = ahead + aside * (right ? 8 : 0.15);
      if (ahead > 0 && cost < least && (down || aside < this.cursor.closedSize?.height + ROW_GAP || !aside))
        [best, least] = [item, cost];
    }
    return best;
  }
}

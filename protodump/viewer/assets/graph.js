// The graph of one scene: which groups are open, what is in view, and which box has the keyboard.

import { Camera, LEAST_ZOOM, READING_ZOOM, boundsOf, contains, overlap } from "./camera.js";
import { Drawing } from "./drawing.js";
import { byId } from "./elements.js";
import { ROW_GAP, layOut } from "./geometry.js";
import { mostChanged, openDownToChange } from "./hottest.js";
import { shownFor } from "./model.js";
import { openTopOfGraph } from "./overview.js";

/** @import { Viewer } from "./viewer.js" */
/** @import { Item } from "./types.js" */

export class Graph {
  /** @type {Item[] | null} */
  shown = null;
  /** @type {Item | null} */
  cursor = null;
  hadFocus = false;
  isRestoringFocus = false;
  frameRequest = 0;

  /** @param {Viewer} viewer */
  constructor(viewer) {
    this.viewer = viewer;
    this.camera = new Camera(byId("canvas"), () => this.drawSoon());
    this.drawing = new Drawing(viewer);
    byId("canvas").addEventListener("focusin", (event) => {
      const target = /** @type {Element} */ (event.target);
      if (target.matches(":focus-visible") && !this.isRestoringFocus) this.bringIntoView(this.cursor);
    });
  }

  get hasFocus() {
    return byId("canvas").contains(document.activeElement);
  }

  /**
   * Lay the scene out again. The top of `anchor` stays where it is on the screen.
   * @param {Item} [anchor]
   */
  update(anchor) {
    const { scene, model } = this.viewer;
    const middle = () => anchor.left + anchor.width / 2;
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
    const { scene, model } = this.viewer;
    const { root } = scene;
    openTopOfGraph(root, model, this.camera);
    openDownToChange(root, model);
    this.update();
    this.camera.frame(root, READING_ZOOM);
    const first = mostChanged(this.shown) ?? root.children[0];
    if (!first) return;
    if (!contains(this.camera.area, first)) this.camera.y = first.top - (this.camera.area.height - first.height) / 2;
    this.settle(first);
  }

  /**
   * Fill the view with the drawing, and keep an item in it.
   * @param {Item} item
   */
  settle(item) {
    const { camera } = this;
    const { root } = this.viewer.scene;
    camera.fill(root, "y");
    camera.include(item);
    const view = camera.area;
    const band = { ...view, left: root.left, width: root.width };
    const beside = this.shown.filter((other) => !other.isOpen && overlap(other, band));
    camera.fill(root.width > view.width && beside.length ? boundsOf(beside) : root, "x");
    // The title of a frame that is too wide slides into view by itself.
    if (!item.isOpen || item.width < view.width) camera.include(item);
  }

  /**
   * After a group was closed. The change comes into view with it, if there is room for both.
   * @param {Item} group
   */
  settleAround(group) {
    this.settle(group);
    const { area } = this.camera;
    const both = boundsOf([group, mostChanged(this.shown) ?? group]);
    if (both.width < area.width && both.height < area.height) this.camera.include(both);
  }

  fit() {
    this.camera.frame(this.viewer.scene.root, LEAST_ZOOM);
    this.drawSoon();
  }

  /**
   * Centre some items at a legible size. If they do not all fit, the first stays in view.
   * @param {Item[]} items
   */
  frame(items) {
    this.camera.frame(boundsOf(items), READING_ZOOM);
    this.settle(items[0]);
  }

  /** @param {Item} item */
  bringIntoView(item) {
    this.camera.include(item);
    this.drawSoon();
  }

  /**
   * The nearest box or header in a direction, such as [0, 1] for down.
   * @param {number[]} direction
   */
  neighbour([right, down]) {
    /** @param {Item} item */
    const spot = (item) => ({ x: item.left + item.width / 2, y: item.top });
    const from = spot(this.cursor);
    /** @type {Item | null} */
    let best = null;
    let least = Infinity;
    for (const item of this.shown) {
      if (!item.parent) continue;
      const to = spot(item);
      const ahead = (to.x - from.x) * right + (to.y - from.y) * down;
      const aside = Math.abs(right ? to.y - from.y : to.x - from.x);
      const cost = ahead + aside * (right ? 8 : 0.15);
      const isInLine = down || aside < this.cursor.closedSize?.height + ROW_GAP || !aside;
      if (ahead > 0 && cost < least && isInLine) {
        best = item;
        least = cost;
      }
    }
    return best;
  }
}

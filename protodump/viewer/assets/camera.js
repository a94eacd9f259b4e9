// Which part of the drawing is in view, and the gestures that change that.

import { clamp, largest, smallest } from "./elements.js";

/** @import { Area, Size, Spot } from "./types.js" */

export const LEAST_ZOOM = 0.002;
const MOST_ZOOM = 3;
export const ZOOM_STEP = 1.3;
export const READING_ZOOM = 0.8;
const VIEW_MARGIN = 14;
const DRAG_SLACK = 5;

export class Camera {
  // `x` and `y` are the point of the drawing that is at the middle of the view's top edge.
  x = 0;
  y = 0;
  zoom = 1;
  /** @type {Map<number, Spot>} */
  pointers = new Map();
  hasDragged = false;

  /** @param {HTMLElement} element @param {() => void} onMove */
  constructor(element, onMove) {
    this.element = element;
    this.onMove = onMove;
    element.addEventListener("pointerdown", (event) => this.press(event));
    addEventListener("pointermove", (event) => this.drag(event));
    addEventListener("pointerup", (event) => this.pointers.delete(event.pointerId));
    addEventListener("pointercancel", (event) => this.pointers.delete(event.pointerId));
    element.addEventListener("click", (event) => this.click(event), true);
    element.addEventListener("wheel", (event) => this.scroll(event), { passive: false });
    new ResizeObserver(onMove).observe(element);
  }

  get width() {
    return this.element.clientWidth;
  }

  get height() {
    return this.element.clientHeight;
  }

  // In the drawing's units.
  get area() {
    const width = this.width / this.zoom;
    return { left: this.x - width / 2, top: this.y, width, height: this.height / this.zoom };
  }

  /** @param {PointerEvent} event */
  press(event) {
    if (event.button) return;
    this.pointers.set(event.pointerId, { x: event.clientX, y: event.clientY });
    this.hasDragged = this.pointers.size > 1;
  }

  /**
   * A click that ends a drag is none. One from the keyboard has no count.
   * @param {MouseEvent} event
   */
  click(event) {
    if (this.hasDragged && event.detail) event.stopPropagation();
  }

  /**
   * One pointer pans. Two also zoom, keeping what lies under each finger there.
   * @param {PointerEvent} event
   */
  drag(event) {
    const from = this.pointers.get(event.pointerId);
    const to = { x: event.clientX, y: event.clientY };
    /** @param {Spot} a @param {Spot} b */
    const distance = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);
    if (!from || (!this.hasDragged && distance(from, to) < DRAG_SLACK)) return;
    this.hasDragged = true;
    const other = [...this.pointers.values()].find((pointer) => pointer !== from);
    this.pointers.set(event.pointerId, to);
    if (!other) {
      this.pan(from.x - to.x, from.y - to.y);
      return;
    }
    this.pan((from.x - to.x) / 2, (from.y - to.y) / 2);
    this.zoomAt(distance(to, other) / (distance(from, other) || 1), (to.x + other.x) / 2, (to.y + other.y) / 2);
  }

  /**
   * A pinch on a touchpad comes as a scroll with Ctrl.
   * @param {WheelEvent} event
   */
  scroll(event) {
    event.preventDefault();
    const unit = event.deltaMode ? 16 : 1;
    if (event.ctrlKey || event.metaKey) {
      this.zoomAt(Math.exp(-clamp(event.deltaY * unit, -30, 30) / 100), event.clientX, event.clientY);
    } else {
      this.pan(event.deltaX * unit, event.deltaY * unit);
    }
  }

  /** @param {number} right @param {number} down */
  pan(right, down) {
    this.x += right / this.zoom;
    this.y += down / this.zoom;
    this.onMove();
  }

  /** @param {number} factor @param {number} clientX @param {number} clientY */
  zoomAt(factor, clientX, clientY) {
    const frame = this.element.getBoundingClientRect();
    this.zoomBy(factor, clientX - frame.x - frame.width / 2, clientY - frame.y);
  }

  /**
   * The point at (right, down) from the middle of the top edge stays where it is.
   * @param {number} factor
   * @param {number} right
   * @param {number} down
   */
  zoomBy(factor, right = 0, down = this.height / 2) {
    const zoom = clamp(this.zoom * factor, LEAST_ZOOM, MOST_ZOOM);
    this.x += right / this.zoom - right / zoom;
    this.y += down / this.zoom - down / zoom;
    this.zoom = zoom;
    this.onMove();
  }

  /** @param {Size} size */
  zoomToFit({ width, height }) {
    return Math.min(1, (this.width - 2 * VIEW_MARGIN) / width, (this.height - 2 * VIEW_MARGIN) / height);
  }

  /**
   * Centre an area, zooming out no further than `leastZoom`. If it is then too tall, show its top.
   * @param {Area} area
   * @param {number} leastZoom
   */
  frame(area, leastZoom) {
    this.zoom = Math.max(leastZoom, this.zoomToFit(area));
    this.x = area.left + area.width / 2;
    this.y = area.top - Math.max(0, (this.height / this.zoom - area.height) / 2);
  }

  /**
   * Along one axis, leave no more of the view empty than an area must. One that fits is centred.
   * @param {Area} area
   * @param {"x" | "y"} axis
   */
  fill(area, axis) {
    const start = axis === "x" ? "left" : "top";
    const size = axis === "x" ? "width" : "height";
    const view = this.area;
    const margin = VIEW_MARGIN / this.zoom;
    const first = area[start] - margin;
    const last = area[start] + area[size] + margin - view[size];
    this[axis] += (last < first ? (first + last) / 2 : clamp(view[start], first, last)) - view[start];
  }

  /**
   * Move as little as will bring an area into view. Of one that is too large, that is the top and the left.
   * @param {Area} area
   */
  include(area) {
    const view = this.area;
    const margin = VIEW_MARGIN / this.zoom;
    /** @param {"left" | "top"} start @param {"width" | "height"} size */
    const move = (start, size) => {
      const leading = area[start] - margin - view[start];
      const trailing = leading + area[size] + 2 * margin - view[size];
      return Math.min(leading, Math.max(0, trailing));
    };
    this.x += move("left", "width");
    this.y += move("top", "height");
  }
}

/** @param {Area[]} areas */
export function boundsOf(areas) {
  const left = smallest(areas.map((area) => area.left));
  const top = smallest(areas.map((area) => area.top));
  const rights = areas.map((area) => area.left + area.width);
  const bottoms = areas.map((area) => area.top + area.height);
  return { left, top, width: largest(rights, left) - left, height: largest(bottoms, top) - top };
}

/** @param {Area} a @param {Area} b */
export const overlap = (a, b) =>
  a.left < b.left + b.width && b.left < a.left + a.width && a.top < b.top + b.height && b.top < a.top + a.height;

/** @param {Area} outer @param {Area} inner */
export const contains = (outer, inner) =>
  inner.left >= outer.left &&
  inner.left + inner.width <= outer.left + outer.width &&
  inner.top >= outer.top &&
  inner.top + inner.height <= outer.top + outer.height;

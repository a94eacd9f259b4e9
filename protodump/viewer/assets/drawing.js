// The elements of the items that are in view. Keeping the rest out of the DOM is what makes panning smooth.

import { contains, overlap } from "./camera.js";
import { byId, clamp, classes, html, setChildren, svg } from "./elements.js";
import { PADDING, faceElements, sizeOf, titleElement, titleOf, titleWidth } from "./faces.js";
import { traceLink } from "./links.js";
import { heatShare } from "./model.js";
import { SIGNS } from "./words.js";

/** @import { Camera } from "./camera.js" */
/** @import { Model } from "./model.js" */
/** @import { Viewer } from "./viewer.js" */
/** @import { Area, Attributes, Child, Item } from "./types.js" */

// Below this zoom no box can be read, so signposts name the layers. What is under a few pixels high is not drawn.
const FAR_ZOOM = 0.45;
const LEAST_PIXELS = 4;
const SIGNPOST_HEIGHT = 18;
const LABEL_DROP = 17;

export class Drawing {
  /** @type {Map<Item, HTMLElement>} */
  elements = new Map();
  /** @type {Item[]} */
  shown = [];
  /** @type {Model | null} */
  model = null;
  /** @type {(Area & { zoom: number }) | null} */
  covered = null;

  /** @param {Viewer} viewer */
  constructor(viewer) {
    this.viewer = viewer;
  }

  /**
   * After a new layout. A closed box keeps its element, and so the focus and a double click.
   * @param {Item[]} shown
   * @param {Model} model
   */
  reset(shown, model) {
    this.shown = shown;
    this.model = model;
    this.covered = null;
    for (const [item, element] of this.elements) {
      if (item.isOpen || element.classList.contains("frame")) this.drop(item);
    }
  }

  /** @param {Item} item */
  drop(item) {
    this.elements.get(item).remove();
    this.elements.delete(item);
  }

  /**
   * `cursor` is the item that has the keyboard. It stays in the DOM wherever it is.
   * Returns whether elements came or went.
   * @param {Camera} camera
   * @param {Item} cursor
   */
  draw(camera, cursor) {
    const view = camera.area;
    const { zoom } = camera;
    const isFar = zoom < FAR_ZOOM;
    const shift = [-view.left, -view.top].map((length) => `${Math.round(length * zoom)}px`);
    byId("world").style.transform = `translate(${shift}) scale(${zoom})`;
    byId("world").classList.toggle("far", isFar);
    if (isFar) byId("world").style.setProperty("--pixel", `${1 / zoom}px`);
    setChildren(byId("signposts"), isFar && this.signposts(view, zoom));
    const isCovered = this.covered && contains(this.covered, view) && this.covered.zoom / zoom > 0.8;
    const isStale = !isCovered || (cursor && !this.elements.has(cursor));
    if (isStale) this.cover(view, zoom, cursor);
    if (!isFar) this.keepTitlesIn(view);
    return isStale;
  }

  /**
   * Draw somewhat more than is in view, so that a small move needs no new elements.
   * @param {Area} view
   * @param {number} zoom
   * @param {Item} cursor
   */
  cover({ left, top, width, height }, zoom, cursor) {
    this.covered = { left: left - width / 2, top: top - height / 2, width: 2 * width, height: 2 * height, zoom };
    /** @param {Item} item */
    const isVisible = (item) => overlap(item, this.covered) && (item.height * zoom >= LEAST_PIXELS || item.depth < 2);
    const wanted = new Set(this.shown.filter((item) => item === cursor || isVisible(item)));
    for (const item of this.elements.keys()) if (!wanted.has(item)) this.drop(item);
    for (const item of wanted) this.place(item);
  }

  /**
   * The title of a wide frame slides along its header.
   * @param {Area} view
   */
  keepTitlesIn(view) {
    for (const item of this.elements.keys()) {
      if (!item.isOpen || !item.parent) continue;
      item.titleWidth ??= titleWidth(item);
      const room = Math.max(0, item.width - item.titleWidth - 3 * PADDING);
      const title = /** @type {HTMLElement} */ (this.buttonOf(item).firstChild);
      title.style.translate = `${Math.round(clamp(view.left - item.left, 0, room))}px`;
    }
  }

  /** @param {Item} item */
  place(item) {
    if (!this.elements.has(item)) {
      this.elements.set(
        item,
        item.isOpen ? this.frame(item) : this.button(item, "box", faceElements(item, this.model)),
      );
      byId("world").append(this.elements.get(item));
    }
    const { style } = this.elements.get(item);
    style.left = `${item.left}px`;
    style.top = `${item.top}px`;
    style.width = `${item.width}px`;
    style.height = `${item.height}px`;
    style.zIndex = String(item.depth);
  }

  /** @param {Item} item @returns {HTMLElement | undefined} */
  buttonOf(item) {
    const element = this.elements.get(item);
    return item.isOpen ? element?.querySelector(".header") : element;
  }

  /** @param {Item} item @param {string} className @param {Child} content */
  button(item, className, content) {
    const words = item.children ? [item.path ?? titleOf(item), sizeOf(item, this.model)] : item.face;
    /** @type {Attributes} */
    const attributes = {
      class: classes(className, item.kind, item.mark, item.heat && "hot"),
      style: item.heat && `--share: ${heatShare(item.heat, this.model.topHeat)}`,
      title: words.filter(Boolean).join("\n"),
      tabindex: -1,
      "aria-expanded": item.children && String(Boolean(item.isOpen)),
      click: (event) => this.viewer.activate(item, event.detail),
    };
    return html("button", attributes, content);
  }

  /** @param {Item} group */
  frame(group) {
    const links = group.links.map((link) => {
      const { line, head } = traceLink(link, group);
      const paths = [svg("path", { class: "line", d: line }), head && svg("path", { class: "head", d: head })];
      link.element = svg("g", { class: classes("link", link.style) }, paths);
      return link.element;
    });
    const labels = group.labels.map(({ x, row, text, whole, differs }) => {
      const y = group.bands[row].bottom + LABEL_DROP;
      const tip = text !== whole && svg("title", {}, whole);
      return svg("text", { class: classes("edge-label", differs && "differs"), x, y }, text, tip);
    });
    return html(
      "div",
      { class: classes("frame", group.kind, group.mark) },
      svg("svg", { "aria-hidden": "true" }, links, labels),
      group.parent && this.button(group, "header", titleElement(group)),
    );
  }

  /**
   * Show what is selected, what belongs with it, the links that touch it, and where Tab leads.
   * @param {Item} selected
   * @param {Set<Item>} related
   * @param {Item} cursor
   */
  decorate(selected, related, cursor) {
    for (const [item, element] of this.elements) {
      element.classList.toggle("selected", item === selected);
      element.classList.toggle("related", item !== selected && related.has(item));
      this.buttonOf(item)?.setAttribute("tabindex", item === cursor ? "0" : "-1");
      if (!item.isOpen) continue;
      for (const link of item.links) {
        const ends = [link.route[0], link.route.at(-1)].map((number) => item.children[number]);
        link.element.classList.toggle("touched", Boolean(selected) && !selected.isOpen && ends.includes(selected));
      }
    }
  }

  /**
   * Names at a fixed size beside the drawing: outer layers first, and then as many more as have room.
   * @param {Area} view
   * @param {number} zoom
   */
  signposts(view, zoom) {
    const root = this.shown[0];
    const found = [];
    /** @type {Set<number>} */
    const taken = new Set();
    /** @param {Item} item */
    const rank = (item) => {
      if (!item.children) return 200;
      return item.kind === "fold" ? item.depth + 100 : item.depth;
    };
    /** @param {Item} item */
    const isNamed = (item) => item.depth === 1 || (item.children && item.height * zoom >= SIGNPOST_HEIGHT);
    const named = this.shown.filter((item) => item.parent && isNamed(item) && overlap(item, view));
    const x = clamp((root.width - view.left) * zoom + 16, 8, view.width * zoom - 190);
    for (const item of named.sort((a, b) => rank(a) - rank(b))) {
      const y = (item.top - view.top) * zoom + 2;
      const line = Math.round((item.top * zoom) / SIGNPOST_HEIGHT);
      if (y < 0 || [line - 1, line, line + 1].some((near) => taken.has(near))) continue;
      taken.add(line);
      const text = item.kind === "layer" ? item.path : titleOf(item);
      const from = (item.left + item.width - view.left) * zoom;
      const label = svg("text", { x, y: y + 4 }, `${item.mark ? SIGNS[item.mark] + " " : ""}${text}`);
      found.push(
        svg(
          "g",
          { class: item.mark, click: () => this.viewer.goTo(item) },
          from < x - 6 && svg("path", { d: `M${from} ${y}H${x - 6}` }),
          label,
        ),
      );
    }
    return found;
  }
}

// The tree of groups beside the graph. What is open in one is open in the other.

import { byId, classes, html } from "./elements.js";
import { heatFigure, pieceOf, repeatsOf, sizeOf, tallyElements, titleOf } from "./faces.js";
import { List } from "./list.js";
import { ancestorsOf, heatShare, innerGroups, shownFor } from "./model.js";
import { rounded } from "./words.js";

/** @import { Viewer } from "./viewer.js" */
/** @import { Item } from "./types.js" */

const OUTLINE_ROW_HEIGHT = 26;
const INDENT = 14;

export class Outline {
  openBeforeClick = 0;

  /** @param {Viewer} viewer */
  constructor(viewer) {
    this.viewer = viewer;
    /** @type {List<Item>} */
    this.list = new List(
      byId("outline"),
      OUTLINE_ROW_HEIGHT,
      (group) => this.row(group),
      (group, isClick) => viewer.pickLayer(group, isClick),
    );
    byId("outline").addEventListener("keydown", (event) => this.onKey(event));
    byId("outline").addEventListener("click", (event) => this.onClick(event), true);
  }

  /**
   * A double click opens or closes a layer once, whichever of its clicks does that.
   * @param {MouseEvent} event
   */
  onClick(event) {
    const open = this.list.entries.filter((group) => group.isOpen).length;
    if (event.detail < 2) this.openBeforeClick = open;
    else if (open !== this.openBeforeClick) event.stopPropagation();
  }

  draw() {
    const { scene, selected } = this.viewer;
    /** @param {Item} group @returns {Item[]} */
    const unfolded = (group) => [group, ...(group.isOpen ? innerGroups(group).flatMap(unfolded) : [])];
    const shown = selected ? shownFor(selected) : scene.root;
    this.list.show(unfolded(scene.root), shown.children ? shown : shown.parent);
  }

  /**
   * Without a graph, a layer that holds only tensors has nothing to open.
   * @param {Item} group
   */
  canOpen(group) {
    return group.parent && (this.viewer.model.hasGraph || innerGroups(group).length > 0);
  }

  /** @param {Item} group */
  row(group) {
    const { model } = this.viewer;
    const depth = ancestorsOf(group).length;
    const parameters = group.parameters[1] || group.parameters[0];
    /** @param {MouseEvent} event */
    const toggle = (event) => {
      event.stopPropagation();
      this.viewer.toggle(group);
    };
    const attributes = {
      class: classes("row branch", group.kind, group.mark),
      style: `padding-left: ${2 + Math.max(0, depth - 1) * INDENT}px`,
      title: [group.path ?? titleOf(group), sizeOf(group, model)].join("\n"),
      role: "treeitem",
      "aria-level": depth + 1,
      "aria-expanded": this.canOpen(group) ? String(Boolean(group.isOpen)) : undefined,
    };
    return html(
      "div",
      attributes,
      this.canOpen(group)
        ? html("span", { class: "twisty", click: toggle }, html("i", { class: "chevron" }))
        : html("span", { class: "twisty" }),
      html("span", { class: "name" }, titleOf(group)),
      group.piece && html("span", { class: "second" }, pieceOf(group)),
      group.repeats && html("span", { class: "repeats" }, repeatsOf(group)),
      html("span", { class: "aside" }, model.isDiff ? this.changeOf(group) : parameters > 0 && rounded(parameters)),
    );
  }

  /** @param {Item} group */
  changeOf(group) {
    const isMostlyValues = group.heat && !(group.marks.added || group.marks.removed || group.marks.unseen);
    const share = group.heat && heatShare(group.heat, this.viewer.model.topHeat);
    return [
      !isMostlyValues && tallyElements(group, true),
      group.heat && html("span", { class: "chip", style: `--share: ${share}` }, heatFigure(group)),
    ];
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const group = this.list.entries[this.list.current];
    const { viewer } = this;
    if (!group || !["ArrowLeft", "ArrowRight"].includes(event.key)) return;
    event.preventDefault();
    const opens = event.key === "ArrowRight";
    const next = opens ? innerGroups(group)[0] : group.parent;
    if (this.canOpen(group) && Boolean(group.isOpen) !== opens) viewer.toggle(group);
    else if (next) viewer.pickLayer(next, false);
  }
}

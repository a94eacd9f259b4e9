// The keyboard. Letters work anywhere but in a field; the arrows and Esc act on the part that has the focus.

import { ZOOM_STEP } from "./camera.js";
import { byId, fieldById } from "./elements.js";
import { ancestorsOf } from "./model.js";

/** @import { Viewer } from "./viewer.js" */

const PAN_STEP = 80;
const DIRECTIONS = { ArrowUp: [0, -1], ArrowDown: [0, 1], ArrowLeft: [-1, 0], ArrowRight: [1, 0] };

/** @param {Viewer} viewer @param {KeyboardEvent} event */
export function onKey(viewer, event) {
  if (!viewer.model || event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
  const { key } = event;
  const target = /** @type {Element} */ (event.target);
  if (key !== "Escape" && target.matches("input[type=search], select")) return;
  const isInGraph = viewer.view === "graph" && !target.closest("#sidebar, #panel");
  /** @type {Record<string, () => void>} */
  const keys = { ...pageKeys(viewer, target), ...(isInGraph && graphKeys(viewer, event)) };
  if (!Object.hasOwn(keys, key)) return;
  event.preventDefault();
  keys[key]();
}

/** @param {Viewer} viewer @param {Element} target */
function pageKeys(viewer, target) {
  const { graph } = viewer;
  /** @param {number} by */
  const step = (by) => {
    viewer.stepBy(by);
    // So that Enter and the arrows go on from the change.
    if (viewer.view === "graph" && viewer.selected) graph.focus();
  };
  const next = () => step(1);
  const previous = () => step(-1);
  const search = () => {
    viewer.drawers.openSidebar();
    fieldById("search").select();
    byId("search").focus();
  };
  const zoomIn = () => graph.camera.zoomBy(ZOOM_STEP);
  const zoomOut = () => graph.camera.zoomBy(1 / ZOOM_STEP);
  const zooms = viewer.view === "graph" && { "+": zoomIn, "=": zoomIn, "-": zoomOut, 0: () => graph.fit() };
  return { n: next, j: next, p: previous, k: previous, "/": search, Escape: () => stepOut(viewer, target), ...zooms };
}

/** @param {Viewer} viewer @param {KeyboardEvent} event */
function graphKeys(viewer, event) {
  const { graph } = viewer;
  /** @param {number[]} direction */
  const move = (direction) => {
    if (event.shiftKey || !graph.cursor) {
      graph.camera.pan(direction[0] * PAN_STEP, direction[1] * PAN_STEP);
      return;
    }
    const next = graph.hasFocus || viewer.selected ? graph.neighbour(direction) : graph.cursor;
    if (next) viewer.moveTo(next);
    graph.focus();
  };
  const arrows = Object.entries(DIRECTIONS).map(
    ([key, direction]) => /** @type {const} */ ([key, () => move(direction)]),
  );
  const enter = () => {
    graph.focus();
    if (viewer.selected) viewer.activate(graph.cursor, 0);
  };
  // A button that has the focus takes Enter itself.
  const isUnfocused = event.target === document.body;
  return { ...Object.fromEntries(arrows), Home: () => viewer.showOverview(), ...(isUnfocused && { Enter: enter }) };
}

/**
 * Esc undoes one thing, the nearest to the focus.
 * @param {Viewer} viewer
 * @param {Element} target
 */
function stepOut(viewer, target) {
  const { search, drawers, graph } = viewer;
  const filter = fieldById("filter");
  if (target.closest("#sidebar") && search.isActive) {
    search.find("");
    byId("search").focus();
    return;
  }
  if (target === filter && filter.value) {
    filter.value = "";
    viewer.table.refill();
    return;
  }
  if (drawers.close()) return;
  if (viewer.view === "weights") byId("rows").focus();
  else if (viewer.view !== "graph") byId(`show-${viewer.view}`).focus();
  else if (target.closest("#sidebar, #panel")) graph.focus();
  else stepOutInGraph(viewer);
}

/** @param {Viewer} viewer */
function stepOutInGraph(viewer) {
  const { selected } = viewer;
  const around = selected && [selected, ...ancestorsOf(selected)].find((item) => item.isOpen && item.parent);
  if (around) viewer.activate(around, 0);
  else if (viewer.scene.index) viewer.leave();
  else viewer.moveTo(null);
}

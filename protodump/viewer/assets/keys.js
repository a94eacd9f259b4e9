// The keyboard. Letters work anywhere but in a field; the arrows and Esc act on the part that has the focus.

const PAN_STEP = 80;
const DIRECTIONS = { ArrowUp: [0, -1], ArrowDown: [0, 1], ArrowLeft: [-1, 0], ArrowRight: [1, 0] };

function onKey(viewer, event) {
  if (!viewer.model || event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
  const { key, target } = event;
  if (key !== "Escape" && target.matches("input[type=search], select")) return;
  const isInGraph = viewer.view === "graph" && !target.closest("#sidebar, #panel");
  const keys = { ...pageKeys(viewer, target), ...(isInGraph && graphKeys(viewer, event)) };
  if (!Object.hasOwn(keys, key)) return;
  event.preventDefault();
  keys[key]();
}

function pageKeys(viewer, target) {
  const next = () => viewer.stepBy(1),
    previous = () => viewer.stepBy(-1),
    { graph } = viewer;
  const search = () => {
    viewer.drawers.openSidebar();
    byId("search").select();
    byId("search").focus();
  };
  const zoomIn = () => graph.camera.zoomBy(ZOOM_STEP),
    zoomOut = () => graph.camera.zoomBy(1 / ZOOM_STEP);
  const zooms = viewer.view === "graph" && { "+": zoomIn, "=": zoomIn, "-": zoomOut, 0: () => graph.fit() };
  return { n: next, j: next, p: previous, k: previous, "/": search, Escape: () => stepOut(viewer, target), ...zooms };
}

function graphKeys(viewer, event) {
  const { graph } = viewer;
  const move = (direction) => {
    if (event.shiftKey || !graph.cursor) return graph.camera.pan(direction[0] * PAN_STEP, direction[1] * PAN_STEP);
    const next = graph.hasFocus || viewer.selected ? graph.neighbour(direction) : graph.cursor;
    if (next) viewer.moveTo(next);
    graph.focus();
  };
  const arrows = Object.entries(DIRECTIONS).map(([key, direction]) => [key, () => move(direction)]);
  return { ...Object.fromEntries(arrows), Home: () => viewer.showOverview() };
}

// Esc undoes one thing, the nearest to the focus.
function stepOut(viewer, target) {
  const { search, drawers, graph, selected } = viewer;
  if (target.closest("#sidebar") && search.isActive) {
    search.find("");
    return byId("search").focus();
  }
  if (target === byId("filter") && target.value) {
    target.value = "";
    return viewer.table.refill();
  }
  if (drawers.close()) return;
  if (viewer.view === "weights") return byId("rows").focus();
  if (target.closest("#sidebar, #panel")) return graph.focus();
  const around = selected && [selected, ...ancestorsOf(selected)].find((item) => item.isOpen && item.parent);
  if (around) viewer.activate(around, 0);
  else if (viewer.scene.index) viewer.leave();
  else viewer.moveTo(null);
}

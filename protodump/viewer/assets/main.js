// The page's state, and the controls that change it.

const READING_ZOOM = 0.45, PAN_STEP = 80;
const data = JSON.parse(byId("data").textContent);
const state = { scene: 0, step: -1, trail: [], results: null, result: -1 };
const canvas = new Canvas({ select, enter, unfold, jump: (index) => reveal([[state.scene, index]]) });

function setScene(index) {
  state.scene = index;
  canvas.show(data.scenes[index]);
  byId("scene").value = index;
  byId("leave").hidden = index === 0;
  byId("unfold").hidden = !canvas.rows.closed.length;
}

function select(index, related = []) {
  Object.assign(canvas, { selected: index, related: new Set(related) });
  showPanel(canvas.scene.boxes[index], enter);
  canvas.redraw();
}

// Bring boxes into view, with their neighbours where those fit, and select the first.
function reveal(places) {
  const [scene, first] = places[0];
  if (scene !== state.scene) state.trail = [];
  setScene(scene);
  const indices = places.filter(([at]) => at === scene).map(([, index]) => index);
  const boxes = indices.map((index) => canvas.scene.boxes[index]);
  const hiding = boxes.map((box) => canvas.rows.foldAt[box.row]).filter(Boolean);
  if (hiding.length) unfold(hiding);
  canvas.frame(boxes, READING_ZOOM);
  select(first, indices);
}

function openScene(index) {
  setScene(index);
  const changed = canvas.scene.boxes.findIndex((box) => box.status);
  const top = canvas.scene.boxes.filter((box) => box.row < 8).sort((a, b) => a.row - b.row);
  canvas.frame(changed < 0 ? top : [canvas.scene.boxes[changed]], READING_ZOOM);
  select(changed < 0 ? null : changed);
}

function enter(index) {
  state.trail.push({ scene: state.scene, selected: canvas.selected, view: { x: canvas.x, y: canvas.y, zoom: canvas.zoom } });
  openScene(index);
}

function leave() {
  const from = state.scene, back = state.trail.pop();
  if (back) {
    setScene(back.scene);
    Object.assign(canvas, back.view);
    select(back.selected);
  } else if (from !== 0) {
    const parent = data.scenes[from].parent;
    const holder = data.scenes[parent].boxes.findIndex((box) => box.enters?.some(([, scene]) => scene === from));
    if (holder < 0) openScene(parent);
    else reveal([[parent, holder]]);
  }
}

// What is in the middle of the view stays there as the rows above it grow.
function unfold(folds) {
  const rows = canvas.rows, row = Math.max(0, rows.y.findIndex((y) => y >= canvas.y - ROW_HEIGHT / 2)), before = rows.y[row];
  rows.open(folds);
  canvas.y += rows.y[row] - before;
  byId("unfold").hidden = !rows.closed.length;
  canvas.redraw();
}

function goToStep(step) {
  if (!data.steps?.length) return;
  state.step = (step + data.steps.length) % data.steps.length;
  byId("position").textContent = `Change ${state.step + 1} of ${data.steps.length}`;
  showSummary(data, state.step, goToStep);
  reveal(data.steps[state.step].boxes);
}

function search(query) {
  byId("search").value = query;
  Object.assign(state, { results: query.trim() ? findBoxes(data, query.trim()) : null, result: -1 });
  showResults(data, state.results, state.result, goToResult);
}

function goToResult(at) {
  if (!state.results?.length) return;
  state.result = at % state.results.length;
  showResults(data, state.results, state.result, goToResult);
  reveal([state.results[state.result]]);
}

const setTheme = (isDark) => (document.documentElement.dataset.theme = isDark ? "dark" : "light");

const BUTTONS = {
  next: () => goToStep(state.step + 1),
  previous: () => goToStep(state.step - 1),
  leave,
  unfold: () => unfold(canvas.rows.closed),
  "zoom-in": () => canvas.zoomBy(1.3),
  "zoom-out": () => canvas.zoomBy(1 / 1.3),
  fit: () => canvas.frame(canvas.scene.boxes, LEAST_ZOOM),
  theme: () => setTheme(document.documentElement.dataset.theme !== "dark"),
};
const KEYS = {
  n: BUTTONS.next, j: BUTTONS.next, p: BUTTONS.previous, k: BUTTONS.previous,
  "+": BUTTONS["zoom-in"], "=": BUTTONS["zoom-in"], "-": BUTTONS["zoom-out"], 0: BUTTONS.fit,
  "/": () => byId("search").focus(),
  Escape: leave,
  ArrowUp: () => canvas.pan(0, -PAN_STEP), ArrowDown: () => canvas.pan(0, PAN_STEP),
  ArrowLeft: () => canvas.pan(-PAN_STEP, 0), ArrowRight: () => canvas.pan(PAN_STEP, 0),
};

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target === byId("scene")) return;
  if (event.target !== byId("search")) {
    if (!Object.hasOwn(KEYS, event.key)) return;
    event.preventDefault();
    KEYS[event.key]();
  } else if (event.key === "Enter") {
    goToResult(state.result + 1);
  } else if (event.key === "Escape") {
    search("");
    event.target.blur();
  }
}

function start() {
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  setTheme(prefersDark.matches);
  prefersDark.addEventListener("change", () => setTheme(prefersDark.matches));
  byId("title").textContent = data.title;
  byId("headline").textContent = data.headline;
  byId("headline").className = { different: "removed", incomplete: "changed", same: "added", allowed: "added" }[data.verdict] ?? "faint";
  data.scenes.forEach((scene, at) => byId("scene").append(html("option", { value: at }, clipStart(scene.title, 80))));
  byId("scenes").hidden = data.scenes.length < 2;
  byId("legend").hidden = byId("stepper").hidden = !data.steps?.length;
  for (const [id, action] of Object.entries(BUTTONS)) byId(id).addEventListener("click", () => action());
  byId("scene").addEventListener("change", (event) => enter(Number(event.target.value)));
  byId("search").addEventListener("input", (event) => search(event.target.value));
  addEventListener("keydown", onKey);
  if (data.summary) showSummary(data, -1, goToStep);
  else showOps(data, search);
  if (data.steps?.length) goToStep(0);
  else openScene(0);
}

start();

// Start the page, and show what its address names: the list of models, or one of them.

import { byId, html, onClick, setChildren, tail } from "./elements.js";
import { onKey } from "./keys.js";
import { address, startTheme } from "./memory.js";
import { Model } from "./model.js";
import { listModels, unpack } from "./models.js";
import { Viewer } from "./viewer.js";
import { headlineParts } from "./words.js";

/** @import { Header, ListData, ListedModel, ModelData, PageLink, SavedView } from "./types.js" */

/** @returns {ModelData | ListData} */
const readReport = () => JSON.parse(byId("data").textContent);
const report = readReport();
const viewer = new Viewer();
let latestRequest = 0;

/** @param {Header} subject */
function showHeader(subject) {
  const [first, second] = subject.names;
  setChildren(
    byId("title"),
    tail(first),
    second !== undefined && [html("span", { class: "faint" }, " → "), tail(second)],
  );
  byId("title").title = subject.names.join(" → ");
  setChildren(byId("headline"), headlineParts(subject));
}

/** @param {PageLink} link @param {SavedView | null} saved */
async function show(link, saved) {
  const request = ++latestRequest;
  viewer.unload();
  byId("viewer").hidden = true;
  /** @type {ListedModel | undefined} */
  let entry;
  /** @type {ModelData | undefined} */
  let data;
  if ("models" in report) {
    entry = report.models[Number(link.model) - 1];
    if (entry?.packed) data = await unpack(entry.packed);
  } else {
    // A Model takes over the data that it is given, so each after the first reads its own.
    data = request === 1 ? report : /** @type {ModelData} */ (readReport());
  }
  if (request !== latestRequest) return;
  byId("viewer").hidden = !data;
  byId("models").hidden = Boolean(data);
  byId("all-models").hidden = !(data && entry);
  showHeader(data ?? report);
  if (data) viewer.load(new Model(data), link, saved);
}

const showAddress = () => show(address.read(), address.view());

/** @param {PageLink} link */
function navigate(link) {
  viewer.place.saveNow();
  address.write(link, null, "pushState");
  return show(link, null);
}

startTheme();
addEventListener("keydown", (event) => onKey(viewer, event));
addEventListener("popstate", () => {
  const link = address.read();
  const saved = address.view();
  const isSameModel = viewer.model && link.model === viewer.place.modelNumber && saved;
  if (!isSameModel) return showAddress();
  viewer.place.goTo(link, saved);
  return viewer.draw();
});
addEventListener("pagehide", () => viewer.place.saveNow());
onClick("all-models", async () => {
  await navigate({});
  byId(`model-${viewer.place.modelNumber}`).focus();
});
if ("models" in report) listModels(report, (index) => navigate({ model: String(index + 1) }));
// The first view depends on the window's size, and a hidden frame has none yet. It may get one with no resize event.
const sizing = new ResizeObserver(() => {
  if (!innerWidth) return;
  sizing.disconnect();
  showAddress();
});
if (innerWidth) showAddress();
else sizing.observe(document.documentElement);

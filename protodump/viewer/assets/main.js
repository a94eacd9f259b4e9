// Start the page, and show what its address names: the list of models, or one of them.

const report = JSON.parse(byId("data").textContent);
const viewer = new Viewer();
let latestRequest = 0;

function showHeader(subject) {
  const [first, second] = subject.names;
  setChildren(byId("title"), tail(first), second !== undefined && [html("span", { class: "faint" }, " → "), tail(second)]);
  byId("title").title = subject.names.join(" → ");
  setChildren(byId("headline"), headlineParts(subject));
}

async function show(link, saved) {
  const request = ++latestRequest, entry = report.models?.[link.model - 1];
  viewer.unload();
  const data = !report.models ? structuredData() : entry?.packed && (await unpack(entry.packed));
  if (request !== latestRequest) return;
  byId("viewer").hidden = !data;
  byId("models").hidden = Boolean(data);
  byId("all-models").hidden = !(data && entry);
  showHeader(data && entry ? { ...data, names: entry.title.split(" → ", 2) } : report);
  if (data) viewer.load(new Model(data), link, saved);
}

// A Model takes over the data that it is given, so a second one needs its own.
const structuredData = () => (latestRequest === 1 ? report : JSON.parse(byId("data").textContent));

function navigate(link) {
  address.write(link, null, "pushState");
  return show(link, null);
}

startTheme();
addEventListener("keydown", (event) => onKey(viewer, event));
addEventListener("popstate", () => show(address.read(), address.view()));
addEventListener("pagehide", () => viewer.remember());
onClick("all-models", async () => {
  const { model } = viewer.baseLink;
  await navigate({});
  byId(`model-${model}`).focus();
});
if (report.models) listModels(report, (index) => navigate({ model: index + 1 }));
show(address.read(), address.view());

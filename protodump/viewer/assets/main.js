// Start the page, and show what its address names: the list of models, or one of them.

const readReport = () => JSON.parse(byId("data").textContent);
const report = readReport();
const viewer = new Viewer();
let latestRequest = 0;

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

async function show(link, saved) {
  const request = ++latestRequest,
    entry = report.models?.[link.model - 1];
  viewer.unload();
  byId("viewer").hidden = true;
  // A Model takes over the data that it is given, so each after the first reads its own.
  let data = report.models || request === 1 ? report : readReport();
  if (report.models) data = entry?.packed && (await unpack(entry.packed));
  if (request !== latestRequest) return;
  byId("viewer").hidden = !data;
  byId("models").hidden = Boolean(data);
  byId("all-models").hidden = !(data && entry);
  showHeader(data && entry ? { ...data, names: entry.title.split(" → ", 2) } : report);
  if (data) viewer.load(new Model(data), link, saved);
}

const showAddress = () => show(address.read(), address.view());

function navigate(link) {
  viewer.place.saveNow();
  address.write(link, null, "pushState");
  return show(link, null);
}

startTheme();
addEventListener("keydown", (event) => onKey(viewer, event));
addEventListener("popstate", showAddress);
addEventListener("pagehide", () => viewer.place.saveNow());
onClick("all-models", async () => {
  await navigate({});
  byId(`model-${viewer.place.modelNumber}`).focus();
});
if (report.models) listModels(report, (index) => navigate({ model: index + 1 }));
// The first view depends on the window's size, and a hidden frame has none yet.
if (innerWidth) showAddress();
else addEventListener("resize", showAddress, { once: true });

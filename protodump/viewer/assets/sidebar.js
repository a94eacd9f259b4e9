// The sidebar: the grouped summary of a diff, or a model's ops; and the results of a search.

const MOST_RESULTS = 200, STEPS_SHOWN = 8;

function showSummary(data, current, goToStep) {
  const parts = [];
  data.summary.forEach((group, at) => {
    if (group.section !== data.summary[at - 1]?.section) parts.push(html("h2", {}, group.section));
    const position = group.steps.indexOf(current);
    const action = group.steps.length ? { click: () => goToStep(group.steps[0]) } : { disabled: "" };
    const text = (group.count > 1 ? `${group.count} × ` : "") + group.text.replace(/(\d) (?=[A-Z])/g, "$1\u00a0");
    const notes = group.notes.map((note) => html("small", {}, ...breakable(note)));
    const isSingle = group.steps.length === 1 && !data.steps[group.steps[0]].figure;
    parts.push(html("button", { class: `entry group ${position >= 0 && isSingle ? "current" : ""}`, ...action }, text, ...notes));
    if (isSingle || (position < 0 && !/^(Weights|Causes)/.test(group.section))) return;
    const start = Math.max(0, Math.min(position - STEPS_SHOWN / 2, group.steps.length - STEPS_SHOWN));
    for (const step of group.steps.slice(start, start + STEPS_SHOWN)) {
      const { label, figure } = data.steps[step];
      const attributes = { class: `entry step ${step === current ? "current" : ""}`, click: () => goToStep(step) };
      parts.push(html("button", attributes, html("span", {}, ...breakable(label)), html("span", { class: "faint" }, figure ?? "")));
    }
    const rest = group.steps.length - start - STEPS_SHOWN;
    const more = { class: "entry step faint", click: () => goToStep(group.steps[start + STEPS_SHOWN]) };
    if (rest > 0) parts.push(html("button", more, `and ${rest} more`));
  });
  byId("summary").replaceChildren(...(parts.length ? parts : [html("p", { class: "faint" }, "Nothing changed.")]));
  byId("summary").querySelector(".current")?.scrollIntoView({ block: "nearest" });
}

function showOps(data, search) {
  const counts = new Map();
  for (const box of data.scenes.flatMap((scene) => scene.boxes)) {
    if (box.kind === "node") counts.set(box.face[0], (counts.get(box.face[0]) ?? 0) + 1);
  }
  const entry = ([op, count]) =>
    html("button", { class: "entry step", click: () => search(op) }, html("span", {}, op), html("span", { class: "faint" }, `${count}`));
  byId("summary").replaceChildren(html("h2", {}, "Ops"), ...[...counts].sort((a, b) => b[1] - a[1]).map(entry));
}

// Places of the boxes whose op or name holds the query, then of those that only mention it.
function findBoxes(data, query) {
  const wanted = query.toLowerCase(), tiers = [[], [], []];
  data.scenes.forEach((scene, at) =>
    scene.boxes.forEach((box, index) => {
      const names = box.face.slice(0, 2).map((text) => text.toLowerCase());
      box.text ??= box.rows.map((row) => row.slice(2).join("\n")).join("\n").toLowerCase();
      const tier = names.includes(wanted) ? 0 : names.some((name) => name.includes(wanted)) ? 1 : box.text.includes(wanted) ? 2 : -1;
      tiers[tier]?.push([at, index]);
    }),
  );
  return tiers[0].length + tiers[1].length ? [...tiers[0], ...tiers[1]] : tiers[2];
}

function showResults(data, places, current, goTo) {
  byId("results").hidden = places === null;
  byId("summary").hidden = places !== null;
  if (places === null) return;
  const entry = ([scene, index], at) => {
    const box = data.scenes[scene].boxes[index];
    const title = html("span", { class: box.status ?? "" }, `${box.status ? SIGNS[box.status] + " " : ""}${box.face[0]}`);
    const where = html("small", {}, (scene ? `${data.scenes[scene].title} > ` : "") + box.face[1]);
    return html("button", { class: `entry result ${at === current ? "current" : ""}`, click: () => goTo(at) }, title, where);
  };
  const count = `${places.length} found` + (places.length > MOST_RESULTS ? `, the first ${MOST_RESULTS} listed` : "");
  byId("results").replaceChildren(html("h2", {}, count), ...places.slice(0, MOST_RESULTS).map(entry));
}

// The side panel: one box's attributes, shapes and tensors, with old beside new where they differ.

const PLOT_WIDTH = 320;

function showPanel(box, enter) {
  const panel = byId("panel");
  if (!box) {
    const help = "Click a node to inspect it. Drag or scroll to pan; pinch, Ctrl+scroll or + and − to zoom.";
    return panel.replaceChildren(html("p", { class: "faint" }, help));
  }
  const status = box.status ? html("span", { class: box.status }, ` ${SIGNS[box.status]} ${box.status}`) : null;
  const sections = new Map();
  for (const [section, ...row] of box.rows) sections.set(section, [...(sections.get(section) ?? []), row]);
  panel.replaceChildren(
    html("h3", {}, box.face[0], status),
    ...(box.enters ?? []).map(([label, scene]) => html("button", { class: "enter", click: () => enter(scene) }, `Enter ${label} ▸`)),
    ...(box.notes ?? []).flatMap((note) => [html("p", { class: "note" }, note.text), ...(note.plot ? [plot(note.plot)] : [])]),
    ...[...sections].flatMap(([title, rows]) => [html("h2", {}, title), table(rows)]),
  );
  panel.scrollTop = 0;
}

function table(rows) {
  const cells = ([label, ...values]) =>
    values.length === 1
      ? [html("th", {}, label), html("td", { colspan: 2 }, ...breakable(values[0]))]
      : [html("th", {}, label), html("td", { class: "old" }, ...breakable(values[0])), html("td", { class: "new" }, ...breakable(values[1]))];
  const differs = rows.some((row) => row.length > 2);
  return html(
    "table",
    { class: rows.every(([label]) => label.length < 3) ? "slots" : "" },
    html("colgroup", {}, html("col"), html("col"), html("col")),
    differs ? html("tr", {}, html("th"), html("th", {}, "old"), html("th", {}, "new")) : null,
    ...rows.map((row) => html("tr", {}, ...cells(row))),
  );
}

function staircase(heights, most, floor, tallest) {
  const step = PLOT_WIDTH / heights.length;
  const stairs = heights.map((height) => `V${floor - (height && Math.max(1, (height / most) * tallest))}h${step}`);
  return `M0 ${floor}${stairs.join("")}V${floor}`;
}

function plot(data) {
  const most = Math.max(...data.old, ...data.new);
  const label = (x, y, anchor, text) => svg("text", { x, y, "text-anchor": anchor }, text);
  const axis = (y) => svg("path", { class: "axis", d: `M0 ${y}H${PLOT_WIDTH}` });
  const movement = data.moved
    ? [
        axis(112),
        svg("path", { class: "moved", d: staircase(data.moved, 100, 112, 28) }),
        label(PLOT_WIDTH / 2, 124, "middle", "largest change, from the first value to the last"),
      ]
    : [];
  return svg(
    "svg",
    { class: "plot", viewBox: `0 0 ${PLOT_WIDTH} ${data.moved ? 128 : 78}` },
    axis(60),
    svg("path", { class: "old", d: staircase(data.old, most, 60, 56) }),
    svg("path", { class: "new", d: staircase(data.new, most, 60, 56) }),
    label(0, 72, "start", data.range[0]),
    label(PLOT_WIDTH / 2, 72, "middle", "values: old filled, new outlined"),
    label(PLOT_WIDTH, 72, "end", data.range[1]),
    ...movement,
  );
}

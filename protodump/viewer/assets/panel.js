// The details of what is selected: a box, a group, a weight or, with nothing selected, the whole model.

const TOP_WEIGHTS = 5;
const GRAPH_HELP =
  "Click a layer to open it, and a node to inspect it. Drag or scroll to pan; pinch or Ctrl+scroll to zoom.";
const TABLE_HELP = "Click a layer to see only its weights, and a weight to inspect it.";
const KIND_WORDS = { layer: "Layer", stack: "Repeats of a layer", fold: "Neighbours, folded together", root: "Graph" };

// Only a change is painted. A new name, or a value that was ignored, has the old one beside it in plain colours.
function factElement(fact) {
  if (!Array.isArray(fact)) return fact && html("div", {}, breakable(fact));
  const [before, after, isChange] = fact;
  if (!isChange) return html("div", {}, breakable(after), html("div", { class: "was" }, "was ", breakable(before)));
  return [html("div", { class: "old" }, breakable(before)), html("div", { class: "new" }, breakable(after))];
}

const factTable = (rows) =>
  html(
    "table",
    { class: rows.every(([label]) => label.length < 4 && label !== "op") ? "slots" : undefined },
    rows.map(([label, ...facts]) =>
      html("tr", {}, html("th", {}, breakable(label)), html("td", {}, facts.map(factElement))),
    ),
  );

const section = (title, ...content) => [title && html("h2", {}, title), content];

const noteElements = (notes = []) => notes.map((note) => html("p", { class: "note" }, breakable(note)));

class Panel {
  constructor(viewer) {
    this.viewer = viewer;
  }

  draw() {
    const { weight, selected, scene, step, view } = this.viewer,
      subject = weight ?? selected ?? scene.root;
    const shown = [subject, step, view];
    if (this.shown?.every((each, at) => each === shown[at])) return;
    this.shown = shown;
    const content = weight ? this.weight(weight) : subject.children ? this.group(subject) : this.box(subject);
    const hadFocus = byId("details").contains(document.activeElement);
    setChildren(byId("details"), content, (weight || selected) && address.canBeShared && this.linkButton()).scrollTop =
      0;
    if (hadFocus) byId("details").focus({ preventScroll: true });
  }

  heading(title, mark) {
    return html("h3", {}, breakable(title), mark && html("span", { class: classes("pill", mark) }, MARK_WORDS[mark]));
  }

  linkButton() {
    const copy = async ({ target }) => {
      this.viewer.place.saveNow();
      try {
        await navigator.clipboard.writeText(location.href);
        target.textContent = "Link copied";
      } catch {
        target.textContent = "The link is in the address bar";
      }
    };
    return html("button", { id: "copy-link", class: "action", click: copy }, "Copy a link to this");
  }

  box(box) {
    const { viewer } = this,
      rows = box.weights ?? [];
    if (box.kind === "tensor") return this.weight(rows[0]);
    const enter = (scene) =>
      html(
        "button",
        { class: "action", click: () => viewer.enter(scene) },
        `Enter ${scene.label} ▸`,
        scene.isChanged && html("span", { class: "pill changed" }, "changed"),
      );
    const isOfStep = (row) => row.index === viewer.model.steps[viewer.step]?.row;
    const moved = rows.filter((row) => row.notes).sort((a, b) => isOfStep(b) - isOfStep(a) || byChange(a, b));
    return [
      this.heading(box.face[0], box.mark),
      box.enters?.map((index) => enter(viewer.model.scenes[index])),
      noteElements(box.notes),
      moved.slice(0, TOP_WEIGHTS).map((row) => [this.weightLink(row), this.movement(row)]),
      Object.entries(viewer.model.sectionsOf(box)).map(([title, facts]) => section(title, factTable(facts))),
      this.weightLinks(
        "Weights",
        rows.filter((row) => !moved.slice(0, TOP_WEIGHTS).includes(row)),
      ),
      this.neighbours(box),
    ];
  }

  weight(row) {
    const facts = [
      ["name", row.name],
      ["layer", row.layer?.path],
      ["type", row.type],
      ["as stored", row.values],
      ["outcome", !row.heat && row.outcome],
    ];
    const users = row.items.filter((item) => item.kind !== "tensor");
    return [
      this.heading(row.label, row.mark),
      row.heat &&
        html(
          "p",
          { class: "lead" },
          html("b", {}, heatFigure(row)),
          /\d%/.test(heatFigure(row)) && " change, as ‖new − old‖ / ‖old‖",
        ),
      this.movement(row),
      factTable(facts.filter(([, fact]) => fact)),
      users.length > 0 &&
        section(
          `Users (${exact(users.length)})`,
          users.map((item) => this.boxLink(item)),
        ),
    ];
  }

  movement(row) {
    return [
      noteElements(row.notes),
      row.map && heatMapFigure(row.map),
      row.histograms && histogramFigure(row.histograms),
      row.isUnplotted &&
        html("p", { class: "faint" }, "Not plotted: the weights that changed more took all that a page reads."),
    ];
  }

  group(group) {
    const { model, view } = this.viewer,
      isModel = group === model.root;
    const [nodes, parameters] = isModel
      ? ["nodes", "parameters"].map((key) => [model.totals[0][key], model.totals.at(-1)[key]])
      : [group.nodes, group.parameters];
    const rows = model.weights.filter((row) => isModel || row.items.some((item) => isWithin(item, group)));
    const facts = [
      [
        "name",
        group.was
          ? [group.was, group.path]
          : group.scene.was && !group.parent
            ? [group.scene.was, group.scene.title]
            : group.path,
      ],
      ["repeats", group.repeats && exact(group.repeats)],
      ["parameters", beforeAndAfter(parameters, exact)],
      ["nodes", model.hasGraph && beforeAndAfter(nodes, exact)],
      [model.heatOf, group.heat && `${heatFigure(group)} at the worst`],
    ];
    const changed = rows.filter((row) => row.heat).sort(byChange);
    const showAll = () => this.viewer.showWeightsOf(group);
    return [
      this.heading(titleOf(group), group.parent && group.mark),
      html("p", { class: "faint" }, isModel ? (view === "graph" ? GRAPH_HELP : TABLE_HELP) : KIND_WORDS[group.kind]),
      group.mark === "changed" &&
        html(
          "p",
          { class: "tally" },
          Object.entries(group.marks).map(([mark, count]) =>
            html("span", { class: mark }, `${exact(count)} ${MARK_WORDS[mark]}`),
          ),
        ),
      factTable(facts.filter(([, fact]) => fact)),
      this.weightLinks("Weights that changed most", changed.slice(0, TOP_WEIGHTS)),
      view === "graph" &&
        rows.length > 0 &&
        html("button", { class: "action", click: showAll }, `Show ${countOf(rows.length, "weight")} in the table`),
      isModel ? this.ops(model) : this.neighbours(group),
    ];
  }

  ops({ ops }) {
    const row = ({ op, counts, isDrawn }) => {
      const count = html("span", { class: "aside" }, [...new Set(counts)].map(exact).join(" → "));
      if (isDrawn)
        return html("button", { class: "step op", click: () => this.viewer.findOp(op) }, html("span", {}, op), count);
      return html(
        "div",
        { class: "step op" },
        html("span", {}, op, html("small", {}, " drawn inside their users")),
        count,
      );
    };
    return ops.length > 0 && section("Ops", ops.map(row));
  }

  weightLink(row) {
    const aside = html("span", { class: "aside" }, heatFigure(row) || (row.mark ? row.outcome : latest(row.type)));
    return html(
      "button",
      { class: "step", title: row.label, click: () => this.viewer.showWeight(row) },
      tail(row.label),
      aside,
    );
  }

  weightLinks(title, rows) {
    return (
      rows.length > 0 &&
      section(
        title,
        rows.map((row) => this.weightLink(row)),
      )
    );
  }

  // `news` is the mark of the arrow, where neither of its ends explains that.
  boxLink(box, news) {
    const [title, name] = box.kind === "node" ? box.face : [box.kind, box.face[0]];
    const attributes = { class: classes("step neighbour", box.mark), title: name, click: () => this.viewer.goTo(box) };
    const aside = news && html("span", { class: "aside" }, news === "added" ? "only now" : "no longer");
    return html("button", attributes, html("b", {}, box.mark && `${SIGNS[box.mark]} `, title), tail(name), aside);
  }

  neighbours(item) {
    const { sources, users } = neighboursOf(item);
    const link = ([box, mark]) => this.boxLink(box, mark !== box.mark && mark !== item.mark && mark);
    const list = (title, boxes) =>
      boxes.size > 0 &&
      section(`${title} (${exact(boxes.size)})`, html("div", { class: title.toLowerCase() }, [...boxes].map(link)));
    return [list("Sources", sources), list("Users", users)];
  }
}

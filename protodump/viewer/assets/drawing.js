// The elements of the items that are in view. Keeping the rest out of the DOM is what makes panning smooth.

// Below this zoom no box can be read, so signposts name the layers. What is under a few pixels high is not drawn.
const FAR_ZOOM = 0.45,
  LEAST_PIXELS = 4,
  SIGNPOST_HEIGHT = 18;

class Drawing {
  constructor(viewer) {
    this.viewer = viewer;
    this.elements = new Map();
  }

  // After a new layout. A closed box keeps its element, and so the focus and a double click.
  reset(shown, model) {
    Object.assign(this, { shown, model, covered: null });
    for (const [item, element] of this.elements) {
      if (item.isOpen || element.classList.contains("frame")) this.drop(item);
    }
  }

  drop(item) {
    this.elements.get(item).remove();
    this.elements.delete(item);
  }

  // `cursor` is the item that has the keyboard. It stays in the DOM wherever it is.
  // Returns whether elements came or went.
  draw(camera, cursor) {
    const view = camera.area,
      { zoom } = camera,
      isFar = zoom < FAR_ZOOM;
    const shift = [-view.left, -view.top].map((each) => `${Math.round(each * zoom)}px`);
    byId("world").style.transform = `translate(${shift}) scale(${zoom})`;
    byId("world").classList.toggle("far", isFar);
    if (isFar) byId("world").style.setProperty("--pixel", `${1 / zoom}px`);
    setChildren(byId("signposts"), isFar && this.signposts(view, zoom));
    const isCovered = this.covered && contains(this.covered, view) && this.covered.zoom / zoom > 0.8;
    const isStale = !isCovered || (cursor && !this.elements.has(cursor));
    if (isStale) this.cover(view, zoom, cursor);
    if (!isFar) this.keepTitlesIn(view);
    return isStale;
  }

  // Draw somewhat more than is in view, so that a small move needs no new elements.
  cover({ left, top, width, height }, zoom, cursor) {
    this.covered = { left: left - width / 2, top: top - height / 2, width: 2 * width, height: 2 * height, zoom };
    const isVisible = (item) => overlap(item, this.covered) && (item.height * zoom >= LEAST_PIXELS || item.depth < 2);
    const wanted = new Set(this.shown.filter((item) => item === cursor || isVisible(item)));
    for (const item of this.elements.keys()) if (!wanted.has(item)) this.drop(item);
    for (const item of wanted) this.place(item);
  }

  // The title of a wide frame slides along its header.
  keepTitlesIn(view) {
    for (const item of this.elements.keys()) {
      if (!item.isOpen || !item.parent) continue;
      const room = Math.max(0, item.width - (item.titleWidth ??= titleWidth(item)) - 3 * PADDING);
      this.buttonOf(item).firstChild.style.translate = `${Math.round(clamp(view.left - item.left, 0, room))}px`;
    }
  }

  place(item) {
    if (!this.elements.has(item)) {
      this.elements.set(
        item,
        item.isOpen ? this.frame(item) : this.button(item, "box", faceElements(item, this.model)),
      );
      byId("world").append(this.elements.get(item));
    }
    const style = {
      left: `${item.left}px`,
      top: `${item.top}px`,
      width: `${item.width}px`,
      height: `${item.height}px`,
    };
    Object.assign(this.elements.get(item).style, style, { zIndex: item.depth });
  }

  buttonOf(item) {
    const element = this.elements.get(item);
    return item.isOpen ? element?.querySelector(".header") : element;
  }

  button(item, className, content) {
    const words = item.children ? [item.path ?? titleOf(item), sizeOf(item, this.model)] : item.face;
    const attributes = {
      class: classes(className, item.kind, item.mark, item.heat && "hot"),
      style: item.heat && `--share: ${heatShare(item.heat, this.model.topHeat)}`,
      title: words.filter(Boolean).join("\n"),
      tabindex: -1,
      "aria-expanded": item.children && String(Boolean(item.isOpen)),
      click: (event) => this.viewer.activate(item, event.detail),
    };
    return html("button", attributes, content);
  }

  frame(group) {
    const links = group.links.map((link) => {
      const { line, head } = traceLink(link, group);
      const paths = [svg("path", { class: "line", d: line }), head && svg("path", { class: "head", d: head })];
      return (link.element = svg("g", { class: classes("link", link.style) }, paths));
    });
    const labels = edgeLabels(group).map(({ x, y, text, differs }) =>
      svg("text", { class: classes("edge-label", differs && "differs"), x, y }, text),
    );
    return html(
      "div",
      { class: classes("frame", group.kind, group.mark) },
      svg("svg", { "aria-hidden": "true" }, links, labels),
      group.parent && this.button(group, "header", titleElement(group)),
    );
  }

  // Show what is selected, what belongs with it, the links that touch it, and where Tab leads.
  decorate(selected, related, cursor) {
    for (const [item, element] of this.elements) {
      element.classList.toggle("selected", item === selected);
      element.classList.toggle("related", item !== selected && related.has(item));
      this.buttonOf(item)?.setAttribute("tabindex", item === cursor ? 0 : -1);
      for (const link of item.isOpen ? item.links : []) {
        const ends = [link.route[0], link.route.at(-1)].map((number) => item.children[number]);
        link.element.classList.toggle("touched", Boolean(selected) && !selected.isOpen && ends.includes(selected));
      }
    }
  }

  // Names at a fixed size beside the drawing: outer layers first, and then as many more as have room.
  signposts(view, zoom) {
    const root = this.shown[0],
      taken = new Set(),
      found = [];
    const rank = (item) => (item.children ? item.depth + (item.kind === "fold" ? 100 : 0) : 200);
    const isNamed = (item) => item.depth === 1 || (item.children && item.height * zoom >= SIGNPOST_HEIGHT);
    const named = this.shown.filter((item) => item.parent && isNamed(item) && overlap(item, view));
    const x = clamp((root.width - view.left) * zoom + 16, 8, view.width * zoom - 190);
    for (const item of named.sort((a, b) => rank(a) - rank(b))) {
      const y = (item.top - view.top) * zoom + 2,
        line = Math.round((item.top * zoom) / SIGNPOST_HEIGHT);
      if (y < 0 || [line - 1, line, line + 1].some((each) => taken.has(each))) continue;
      taken.add(line);
      const text = item.kind === "layer" ? item.path : titleOf(item),
        from = (item.left + item.width - view.left) * zoom;
      const label = svg("text", { x, y: y + 4 }, `${item.mark ? SIGNS[item.mark] + " " : ""}${text}`);
      found.push(
        svg(
          "g",
          { class: item.mark, click: () => this.viewer.goTo(item) },
          from < x - 6 && svg("path", { d: `M${from} ${y}H${x - 6}` }),
          label,
        ),
      );
    }
    return found;
  }
}

// Draws the part of a scene that is in view. Keeping the rest out of the DOM is what makes panning smooth.

const FAR_ZOOM = 0.3, LEAST_ZOOM = 0.005, MOST_ZOOM = 3, MOST_STUBS = 6;

class Canvas {
  constructor(actions) {
    this.actions = actions;
    this.element = byId("canvas");
    Object.assign(this, { x: 0, y: 0, zoom: 1, selected: null, related: new Set(), drawn: null, pending: false });
    this.listen();
  }

  show(scene) {
    this.scene = scene;
    this.rows = scene.rows ??= new Rows(scene);
    this.drawn = null;
  }

  listen() {
    let drag = null;
    this.element.addEventListener("pointerdown", (event) => {
      drag = { x: event.clientX, y: event.clientY };
      this.dragged = false;
    });
    addEventListener("pointermove", (event) => {
      if (!drag || (!this.dragged && Math.hypot(event.clientX - drag.x, event.clientY - drag.y) < 4)) return;
      this.dragged = true;
      this.pan(drag.x - event.clientX, drag.y - event.clientY);
      drag = { x: event.clientX, y: event.clientY };
    });
    for (const name of ["pointerup", "pointercancel"]) addEventListener(name, () => (drag = null));
    this.element.addEventListener("click", (event) => this.dragged && event.stopPropagation(), true);
    const onWheel = (event) => {
      event.preventDefault();
      const unit = event.deltaMode ? 16 : 1;
      if (!event.ctrlKey && !event.metaKey) return this.pan(event.deltaX * unit, event.deltaY * unit);
      const frame = this.element.getBoundingClientRect();
      const factor = Math.exp(-Math.max(-30, Math.min(30, event.deltaY * unit)) / 100);
      this.zoomBy(factor, event.clientX - frame.x - frame.width / 2, event.clientY - frame.y - frame.height / 2);
    };
    this.element.addEventListener("wheel", onWheel, { passive: false });
    addEventListener("resize", () => this.update());
  }

  pan(right, down) {
    this.x += right / this.zoom;
    this.y += down / this.zoom;
    this.updateSoon();
  }

  // The point at (right, down) from the middle of the view stays where it is.
  zoomBy(factor, right = 0, down = 0) {
    const zoom = Math.max(LEAST_ZOOM, Math.min(MOST_ZOOM, this.zoom * factor));
    this.x += right / this.zoom - right / zoom;
    this.y += down / this.zoom - down / zoom;
    this.zoom = zoom;
    this.updateSoon();
  }

  // Centre some boxes, zooming out no further than `leastZoom`. If they do not fit, the first stays in view.
  frame(boxes, leastZoom) {
    const { width, height } = this.element.getBoundingClientRect();
    const span = (values) => values.reduce(([low, high], v) => [Math.min(low, v), Math.max(high, v)], [Infinity, -Infinity]);
    if (boxes.length) {
      const [left, right] = span(boxes.map((box) => box.x)), [top, bottom] = span(boxes.map((box) => this.rows.y[box.row]));
      const fitting = Math.min(width / (right - left + 1.3 * BOX_WIDTH), height / (bottom - top + 2 * ROW_HEIGHT));
      this.zoom = Math.max(leastZoom, Math.min(1, fitting));
      const near = (middle, anchor, room) => Math.max(anchor - room, Math.min(anchor + room, middle));
      const room = (size, margin) => Math.max(0, size / 2 / this.zoom - margin);
      this.x = near((left + right) / 2, boxes[0].x, room(width, 0.65 * BOX_WIDTH));
      this.y = near((top + bottom) / 2, this.rows.y[boxes[0].row], room(height, ROW_HEIGHT));
    }
    this.redraw();
  }

  redraw() {
    this.drawn = null;
    this.update();
  }

  updateSoon() {
    if (this.pending) return;
    this.pending = true;
    requestAnimationFrame(() => {
      this.pending = false;
      this.update();
    });
  }

  update() {
    const { width, height } = this.element.getBoundingClientRect();
    const shift = `translate(${width / 2 - this.x * this.zoom} ${height / 2 - this.y * this.zoom})`;
    byId("world").setAttribute("transform", `${shift} scale(${this.zoom})`);
    const across = width / 2 / this.zoom + BOX_WIDTH, down = height / 2 / this.zoom + ROW_HEIGHT;
    const far = this.zoom < FAR_ZOOM, drawn = this.drawn;
    const isCovered = drawn && Math.abs(this.x - drawn.x) + across <= drawn.across && Math.abs(this.y - drawn.y) + down <= drawn.down;
    if (isCovered && drawn.far === far) return;
    this.drawn = { x: this.x, y: this.y, across: across * 1.5, down: down * 1.5, far };
    this.draw(this.drawn);
  }

  draw(area) {
    const { rows, scene } = this;
    const visible = [];
    scene.boxes.forEach((box, index) => {
      const isNear = Math.abs(box.x - area.x) <= area.across && Math.abs(rows.y[box.row] - area.y) <= area.down;
      if (isNear && !rows.foldAt[box.row]) visible.push(index);
    });
    const folds = rows.closed.filter((fold) => Math.abs(rows.y[fold.first] - area.y) <= area.down);
    const layer = svg("g");
    const add = (elements) => elements.forEach((element) => layer.append(element));
    add(this.arrows(area));
    add(folds.map((fold) => this.fold(fold)));
    if (area.far) {
      add(this.silhouettes(visible));
    } else {
      add(visible.filter((index) => scene.boxes[index].edge).map((index) => this.edgeLabel(scene.boxes[index])));
      add(visible.map((index) => this.box(index)));
      add(this.stubs(new Set(visible)));
    }
    byId("world").replaceChildren(layer);
  }

  // One path for all the arrows of a style.
  arrows(area) {
    const paths = {};
    const extend = (style, text) => (paths[style] = (paths[style] ?? "") + text);
    this.rows.routes.forEach((route, index) => {
      if (!route || route.bottom < area.y - area.down || route.top > area.y + area.down) return;
      const [, , status, isControl] = this.scene.arrows[index];
      for (const piece of route.pieces) {
        const curves = piece.slice(1).map(([x, y], at) => {
          const [fromX, fromY] = piece[at], middle = (fromY + y) / 2;
          return area.far || x === fromX ? `L${x} ${y}` : `C${fromX} ${middle} ${x} ${middle} ${x} ${y}`;
        });
        extend(`arrows ${status} ${isControl ? "control" : ""}`, `M${piece[0].join(" ")}${curves.join("")}`);
      }
      if (route.hasHead && route.pieces.length && !area.far) {
        extend(`heads ${status}`, `M${route.pieces.at(-1).at(-1).join(" ")}l-4 ${-7 * route.step}h8z`);
      }
    });
    return Object.entries(paths).map(([style, d]) => svg("path", { class: style, d }));
  }

  silhouettes(indices) {
    const paths = {};
    for (const box of indices.map((index) => this.scene.boxes[index])) {
      const corner = `M${box.x - BOX_WIDTH / 2} ${this.rows.y[box.row] - BOX_HEIGHT / 2}`;
      paths[box.status ?? ""] = (paths[box.status ?? ""] ?? "") + `${corner}h${BOX_WIDTH}v${BOX_HEIGHT}h${-BOX_WIDTH}z`;
    }
    return Object.entries(paths).sort().map(([status, d]) => svg("path", { class: `far ${status}`, d }));
  }

  outline(kind, className, margin = 0) {
    const across = BOX_WIDTH / 2 + margin, down = BOX_HEIGHT / 2 + margin;
    if (kind === "output") {
      const corners = [[-across, 0], [14 - across, -down], [across - 14, -down], [across, 0], [across - 14, down], [14 - across, down]];
      return svg("polygon", { class: className, points: corners.join(" ") });
    }
    const rx = kind === "node" ? 6 + margin : kind === "tensor" ? 0 : down;
    return svg("rect", { class: className, x: -across, y: -down, width: 2 * across, height: 2 * down, rx });
  }

  box(index) {
    const box = this.scene.boxes[index], [title, name, detail] = box.face;
    const lift = detail ? 0 : 6, corner = { x: 2 - BOX_WIDTH / 2, y: 2 - BOX_HEIGHT / 2 };
    const halo = index === this.selected ? "halo" : this.related.has(index) ? "halo related" : null;
    return svg(
      "g",
      {
        class: `box ${box.kind} ${box.status ?? ""} ${index === this.selected ? "selected" : ""}`,
        transform: `translate(${box.x} ${this.rows.y[box.row]})`,
        click: (event) => (event.detail > 1 && box.enters ? this.actions.enter(box.enters[0][1]) : this.actions.select(index)),
      },
      svg("title", {}, box.face.filter(Boolean).join("\n")),
      halo && this.outline(box.kind, halo, 5),
      this.outline(box.kind, "shape"),
      svg("text", { class: "title", y: lift - 8 }, clipEnd(title, 22) + (box.enters ? " ▸" : "")),
      svg("text", { y: lift + 5 }, clipStart(name, 27)),
      svg("text", { class: "detail", y: 18 }, clipEnd(detail, box.kind === "node" ? 29 : 26)),
      box.status ? svg("circle", { class: "badge", cx: corner.x, cy: corner.y, r: 8.5 }) : null,
      box.status ? svg("text", { class: "sign", x: corner.x, y: corner.y + 4.5 }, SIGNS[box.status]) : null,
    );
  }

  edgeLabel(box) {
    const place = { x: box.x + 7, y: this.rows.y[box.row] + BOX_HEIGHT / 2 + 13 };
    const differs = box.edge.includes("→");
    const text = box.edge.length > 34 ? box.edge.replace(/[A-Za-z_]\w{7,}/g, (word) => word.slice(0, 5) + "…") : box.edge;
    return svg("text", { class: `edge-label ${differs ? "differs" : ""}`, ...place }, clipEnd(text, differs ? 48 : 34));
  }

  // An edge too long to draw is a knob at each end, which leads to the other.
  stubs(visible) {
    const counts = new Map(), found = [];
    for (const [source, user, status, , bends] of this.scene.arrows) {
      for (const [here, there, side] of bends === null ? [[source, user, 1], [user, source, -1]] : []) {
        const key = `${here} ${side}`, count = counts.get(key) ?? 0;
        if (!visible.has(here) || count >= MOST_STUBS) continue;
        counts.set(key, count + 1);
        const box = this.scene.boxes[here], x = box.x - 72 + 12 * count, y = this.rows.y[box.row] + side * (BOX_HEIGHT / 2 + 7);
        const knob = { class: `stub ${status || "plain"}`, transform: `translate(${x} ${y})`, click: () => this.actions.jump(there) };
        const hint = `${side > 0 ? "to" : "from"} ${this.scene.boxes[there].face.slice(0, 2).join(" ")}`;
        found.push(svg("g", knob, svg("title", {}, hint), svg("circle", { r: 6.5 }), svg("text", { y: 3.5 }, side > 0 ? "↓" : "↑")));
      }
    }
    return found;
  }

  fold(fold) {
    const y = this.rows.y[fold.first], width = fold.right - fold.left + 260, middle = (fold.left + fold.right) / 2;
    // The label stays in view on a fold that is wider than the window.
    const x = Math.max(fold.left, Math.min(fold.right, this.x));
    return svg(
      "g",
      { class: "fold", click: () => this.actions.unfold([fold]) },
      svg("rect", { x: middle - width / 2, y: y - BOX_HEIGHT / 3, width, height: (BOX_HEIGHT * 2) / 3, rx: 8 }),
      svg("text", { x, y: y + 4 }, `⋯ ${fold.boxes.toLocaleString("en")} unchanged nodes, click to open`),
    );
  }
}

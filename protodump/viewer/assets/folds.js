// Where a scene's rows lie. A closed fold takes the height of one row, and no box ever moves sideways.

const BOX_WIDTH = 176, BOX_HEIGHT = 48, ROW_HEIGHT = 88;

class Rows {
  constructor(scene) {
    this.scene = scene;
    this.count = scene.boxes.reduce((most, box) => Math.max(most, box.row), 0) + 1;
    this.folds = scene.folds.map(([first, last]) => ({ first, last, open: false }));
    this.place();
  }

  place() {
    this.y = new Array(this.count);
    this.foldAt = new Array(this.count).fill(null);
    this.closed = this.folds.filter((fold) => !fold.open);
    for (const fold of this.closed) {
      this.foldAt.fill(fold, fold.first, fold.last + 1);
      Object.assign(fold, { boxes: 0, left: Infinity, right: -Infinity });
    }
    for (let row = 0, y = -ROW_HEIGHT; row < this.count; row++) {
      if (!this.foldAt[row] || this.foldAt[row].first === row) y += ROW_HEIGHT;
      this.y[row] = y;
    }
    for (const box of this.scene.boxes) if (this.foldAt[box.row]) this.foldAt[box.row].boxes++;
    this.routes = this.scene.arrows.map((arrow) => this.route(arrow));
    for (const fold of this.closed) {
      if (fold.left > fold.right) fold.left = fold.right = this.scene.boxes.find((box) => box.row >= fold.first).x;
    }
  }

  // The visible pieces of an arrow, as lists of points. One that meets a fold ends at its edge.
  route([source, user, , , bends]) {
    const from = this.scene.boxes[source], to = this.scene.boxes[user];
    if (bends === null) return null;
    const step = to.row > from.row ? 1 : -1;
    const stops = [from.x, ...bends, to.x].map((x, at) => ({ x, row: at > bends.length ? to.row : from.row + at * step }));
    const pieces = [[]];
    stops.forEach((stop, at) => {
      const fold = this.foldAt[stop.row], y = this.y[stop.row], half = (step * BOX_HEIGHT) / 2;
      const before = stops[at - 1], after = stops[at + 1];
      const reach = (x, side) => {
        Object.assign(fold, { left: Math.min(fold.left, x), right: Math.max(fold.right, x) });
        pieces.at(-1).push([x, y + (side * half * 2) / 3]);
      };
      if (fold) {
        if (before && this.foldAt[before.row] !== fold) reach(before.x, -1);
        if (pieces.at(-1).length) pieces.push([]);
        if (after && this.foldAt[after.row] !== fold) reach(after.x, 1);
      } else {
        // Several arrows meet a box side by side, leaning towards where they come from.
        const lean = before && !after ? Math.max(-60, Math.min(60, (before.x - stop.x) / 5)) : 0;
        if (before) pieces.at(-1).push([stop.x + lean, y - half]);
        if (after) pieces.at(-1).push([stop.x, y + half]);
      }
    });
    const ends = [this.y[from.row], this.y[to.row]];
    return {
      pieces: pieces.filter((piece) => piece.length > 1),
      hasHead: !this.foldAt[to.row],
      step,
      top: Math.min(...ends),
      bottom: Math.max(...ends),
    };
  }

  open(folds) {
    for (const fold of folds) fold.open = true;
    this.place();
  }
}

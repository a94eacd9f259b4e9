// The data of one model or diff, with its numbers turned into references.
//
// A scene is one graph. Its items form a tree: a box is a node, an input, an output or a lone tensor, and a group is a
// layer, a stack of repeats, a fold or the root.

class Model {
  constructor(data) {
    Object.assign(this, data);
    this.isDiff = Boolean(data.verdict);
    this.steps ??= [];
    this.scenes.forEach((scene, index) => linkScene(scene, index, this.isDiff));
    this.weights.forEach((row, index) => this.linkWeight(row, index));
    const hottest = (things) => things.filter((each) => each.heat?.[0]).sort((a, b) => b.heat[0] - a.heat[0])[0]?.heat;
    this.topHeat = hottest(this.scenes.flatMap((scene) => scene.items));
    this.topWeightHeat = hottest(this.weights);
  }

  linkWeight(row, index) {
    row.index = index;
    row.items = row.boxes.map((place) => this.item(place));
    row.layer = row.items.flatMap(ancestorsOf).find((group) => group.kind === "layer");
    for (const item of row.items) (item.weights ??= []).push(row);
  }

  item([scene, index]) {
    return this.scenes[scene]?.items[index];
  }

  // What the panel says of a box, by title. It is parsed when first needed.
  sectionsOf(box) {
    this.sections ??= JSON.parse(byId("sections").textContent);
    const [op, name] = box.face,
      fromFace = [
        ["name", name],
        ["op", op],
      ];
    return { "": fromFace, ...this.sections[box.scene.index][box.index] };
  }

  get root() {
    return this.scenes[0].root;
  }

  get groups() {
    return this.scenes.flatMap((scene) => scene.items.filter((item) => item.children));
  }
}

function linkScene(scene, index, isDiff) {
  scene.index = index;
  scene.root = scene.items[scene.root];
  scene.root.isOpen = true;
  scene.items.forEach((item, at) => {
    item.scene = scene;
    item.index = at;
    // A group that only one model has is not said to have grown from nothing.
    if (item.children && (!isDiff || ["added", "removed"].includes(item.mark))) {
      for (const key of ["nodes", "parameters"]) item[key].fill(largest(item[key]));
    }
    item.children &&= item.children.map((child) => scene.items[child]);
    for (const child of item.children ?? []) child.parent = item;
  });
}

const placeOf = (item) => [item.scene.index, item.index];

// The nearest first.
function ancestorsOf(item) {
  const found = [];
  for (let group = item.parent; group; group = group.parent) found.push(group);
  return found;
}

const isWithin = (item, group) => item === group || ancestorsOf(item).includes(group);

const descendantsOf = (group) =>
  group.children.flatMap((child) => (child.children ? [child, ...descendantsOf(child)] : [child]));

// The item itself, or the closed group that hides it.
const shownFor = (item) => ancestorsOf(item).findLast((group) => !group.isOpen) ?? item;

function setOpen(group, isOpen) {
  group.isOpen = isOpen;
  for (let outer = group; outer; outer = outer.parent) outer.isMeasured = false;
}

// The boxes outside an item that it reads, and those that read it. Each comes with the mark of its arrow.
function neighboursOf(item) {
  const inside = new Set((item.children ? descendantsOf(item) : [item]).map((each) => each.index));
  const sources = new Map(),
    users = new Map();
  for (const [source, user, mark] of item.scene.arrows) {
    if (item.children && inside.has(source) && inside.has(user)) continue;
    if (inside.has(user)) sources.set(item.scene.items[source], mark);
    if (inside.has(source)) users.set(item.scene.items[user], mark);
  }
  return { sources, users };
}

// The fewest items that stand for some boxes: a group stands for them if it was added or removed with them.
function coverOf(boxes) {
  const counts = new Map();
  for (const group of boxes.flatMap(ancestorsOf)) counts.set(group, (counts.get(group) ?? 0) + 1);
  const isWhole = (group) =>
    group.parent && group.mark !== "changed" && group.size > 1 && counts.get(group) === group.size;
  return [...new Set(boxes.map((box) => ancestorsOf(box).findLast(isWhole) ?? box))];
}

// From 0 to 1, against the largest error. Unrelated values lie √2 apart, and nothing counts as worse than that.
// An error that has no size, such as a new NaN, counts as the worst.
const heatShare = ([size], top) => (size === null ? 1 : size && Math.min(1, size / Math.min(top[0], Math.SQRT2)));

const heatSize = (thing) => (thing.heat ? (thing.heat[0] ?? Number.MAX_VALUE) : -1);

const byChange = (a, b) => heatSize(b) - heatSize(a) || (b.size ?? 1) - (a.size ?? 1);

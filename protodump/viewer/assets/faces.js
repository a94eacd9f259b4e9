// What an item says while it is closed, and how much room that takes.

import { byId, clamp, classes, html, largest, sum, tail, textWidth } from "./elements.js";
import { shortLabel } from "./labels.js";
import { ancestorsOf, heatShare } from "./model.js";
import { BOX_GAP } from "./spacing.js";
import { MARKS, MARK_WORDS, SIGNS, countOf, countsOf, exact, rounded } from "./words.js";

/** @import { Model } from "./model.js" */
/** @import { Item, Mark, Weight } from "./types.js" */

const TITLE_FONT = "600 14px";
const LINE_FONT = "12px";
const LEAST_WIDTH = 112;
const MOST_NODE_WIDTH = 216;
const MOST_FOLD_TITLE = 170;
export const MOST_GROUP_WIDTH = 280;
const TITLE_HEIGHT = 32;
const LINE_HEIGHT = 16;
export const PADDING = 12;
const ICON_WIDTH = 18;
const MOST_REPEATS_SHOWN = 48;

/** @param {Item} item */
export function titleOf(item) {
  if (!item.children) return item.face[0];
  if (item.kind === "root") return item.scene.index ? item.scene.title : "Whole model";
  if (["inputs", "outputs"].includes(item.name) && item.kind === "fold") return `${exact(item.size)} ${item.name}`;
  return item.name || item.ops || countOf(item.size, "tensor");
}

/**
 * 1.77M parameters · 78 nodes
 * @param {Item} group
 * @param {Model} model
 */
export function sizeOf(group, model) {
  const parameters = group.parameters ?? [0, 0];
  const isUnchangedFold = model.isDiff && group.kind === "fold" && !group.mark && group.scene.isChanged;
  let nodes = largest(group.nodes) ? countsOf(group.nodes, "node") : "";
  if (group.kind === "layer" && group.ops) nodes = group.ops;
  if (isUnchangedFold && nodes) return `${nodes}, ${model.unmarked}`;
  return [largest(parameters) && countsOf(parameters, "parameter", rounded), nodes].filter(Boolean).join(" · ");
}

/**
 * Pairs of a mark and its words: what a closed group holds.
 * @param {Item} group
 * @param {boolean} isBrief
 * @returns {[Mark, string][]}
 */
function tallyOf(group, isBrief = false) {
  const marks = MARKS.filter((mark) => group.marks?.[mark]);
  if (["added", "removed"].includes(group.mark))
    return [[group.mark, isBrief ? SIGNS[group.mark] + exact(group.size) : group.mark]];
  const detail = group.size === 1 && group.mark && group.children[0].face?.[2];
  if (detail && !isBrief) return [[group.mark, detail.startsWith("weights: ") ? "weights changed" : detail]];
  const isTerse = isBrief || marks.length > 2;
  /** @param {Mark} mark @param {string} count */
  const say = (mark, count) => (isTerse ? SIGNS[mark] + count : `${count} ${MARK_WORDS[mark]}`);
  return marks.map((mark) => [mark, say(mark, exact(group.marks[mark]))]);
}

/** @param {Item} group @param {boolean} [isBrief] */
export const tallyElements = (group, isBrief) =>
  tallyOf(group, isBrief).map(([mark, text]) => html("span", { class: mark }, text));

/** @param {Item | Weight} item */
export const heatFigure = (item) => (item.heat ? item.heat[1] : "");

/** @param {Item} item @param {Model} model */
function linesOf(item, model) {
  if (!item.children) {
    const [, name, detail] = item.face;
    const room = widthLimit(item) - 2 * PADDING - 6;
    const isTypeChange = detail.endsWith(` → ${name}`);
    if (item.kind !== "node")
      return [shortLabel(name, room, LINE_FONT), isTypeChange ? shortLabel(detail, room, LINE_FONT) : detail].filter(
        Boolean,
      );
    // Inside a layer, the path that its nodes share is already on the frame.
    const isInLayer = ancestorsOf(item).some((group) => group.kind === "layer");
    const shortName = isInLayer ? name.replace(/^.*\/(?=.)/, "") : name;
    return [shortName !== item.face[0] && shortName, detail].filter(Boolean);
  }
  return [item.kind === "fold" && item.name.startsWith("part ") && item.ops, sizeOf(item, model)].filter(Boolean);
}

/**
 * The figure that stands beside the title.
 * @param {Item} item
 */
function cornerOf(item) {
  const isSaid = !item.children && item.face[2].endsWith(heatFigure(item));
  return isSaid ? "" : heatFigure(item);
}

/**
 * Which piece of its layer it is, or the old name of a layer that got another number.
 * @param {Item} item
 */
function remarkOf(item) {
  if (item.piece) return pieceOf(item);
  const name = item.kind === "layer" && !item.heat && item.was?.split("/").at(-1);
  return name && /\d$/.test(name) && name !== item.name ? `was ${name}` : "";
}

/** @param {Item} item */
export const pieceOf = ({ piece }) => (piece ? `piece ${piece[0]} of ${piece[1]}` : "");

/** @param {Item} item */
export const repeatsOf = (item) => (item.repeats ? `×${item.repeats}` : "");

/** @param {Item} item */
export function titleWidth(item) {
  const extras = [repeatsOf(item), remarkOf(item), cornerOf(item)]
    .filter(Boolean)
    .map((text) => textWidth(text, TITLE_FONT) + 10);
  const own = textWidth(titleOf(item), TITLE_FONT);
  return (
    (item.kind === "fold" && !item.name ? Math.min(own, MOST_FOLD_TITLE - ICON_WIDTH) : own) +
    sum(extras) +
    (item.children || item.enters ? ICON_WIDTH : 0)
  );
}

/**
 * Inputs, like outputs, should fit side by side.
 * @param {Item} item
 */
function widthLimit(item) {
  if (item.children) return MOST_GROUP_WIDTH;
  if (item.kind === "node") return MOST_NODE_WIDTH;
  const count = Math.min(3, item.parent.children.filter((sibling) => sibling.kind === item.kind).length);
  item.widthLimit ??= clamp(byId("canvas").clientWidth / count - BOX_GAP, LEAST_WIDTH + 12, MOST_GROUP_WIDTH);
  return item.widthLimit;
}

/** @param {Item} item @param {Model} model */
export function closedSize(item, model) {
  const lines = linesOf(item, model);
  if (item.children && item.mark)
    lines.push(
      tallyOf(item)
        .map(([, text]) => text)
        .join("   "),
    );
  const wanted =
    largest(
      lines.map((line) => textWidth(line, LINE_FONT) * 1.04),
      titleWidth(item),
    ) +
    2 * PADDING +
    6;
  const most = Math.max(widthLimit(item), Math.min(titleWidth(item) + 2 * PADDING + 6, MOST_GROUP_WIDTH));
  const width = Math.ceil(clamp(wanted, LEAST_WIDTH, most));
  return { width, height: TITLE_HEIGHT + LINE_HEIGHT * lines.length + (item.heat ? 6 : 0) };
}

/** @param {Item} item */
export function titleElement(item) {
  return html(
    "span",
    { class: "title" },
    item.children && html("i", { class: "chevron" }),
    item.children && item.kind !== "layer"
      ? html("span", { class: "name" }, titleOf(item))
      : tail(titleOf(item), "name"),
    item.enters && html("span", { class: "enters" }, "▸"),
    item.repeats && html("span", { class: "repeats" }, repeatsOf(item)),
    remarkOf(item) && html("span", { class: "former" }, remarkOf(item)),
    cornerOf(item) && html("span", { class: "figure" }, cornerOf(item)),
  );
}

/**
 * A bar as long as the error. A stack has a cell for each repeat instead.
 * @param {Item} item
 * @param {Model} model
 */
function heatElement(item, model) {
  /** @param {Item} part */
  const share = ({ heat }) => `--share: ${heat ? heatShare(heat, model.topHeat) : 0}`;
  if (item.kind === "stack" && item.children.length <= MOST_REPEATS_SHOWN) {
    return html(
      "span",
      { class: "heat cells" },
      item.children.map((child) => html("i", { style: share(child) })),
    );
  }
  return html("span", { class: "heat" }, html("i", { style: share(item) }));
}

/** @param {Item} item @param {Model} model */
export function faceElements(item, model) {
  /** @param {string} line */
  const isName = (line) => item.kind === "node" && line !== item.face[2];
  return [
    titleElement(item),
    linesOf(item, model).map((line) =>
      isName(line) ? tail(line, "line") : html("span", { class: "line detail" }, line),
    ),
    item.children && item.mark && html("span", { class: "line tally" }, tallyElements(item)),
    item.heat && heatElement(item, model),
    item.mark && html("span", { class: classes("sign", item.mark) }, SIGNS[item.mark]),
  ];
}

// Numbers and marks, put into words.

import { html, largest, textWidth } from "./elements.js";

/** @import { Fact, Headline, Mark, Weight } from "./types.js" */

/** @type {Mark[]} */
export const MARKS = ["added", "removed", "changed", "unseen"];
export const SIGNS = { added: "+", removed: "−", changed: "~", unseen: "?" };
export const MARK_WORDS = { added: "added", removed: "removed", changed: "changed", unseen: "not compared" };
/** @type {Record<string, Mark>} */
const TONES = { same: "added", allowed: "added", passed: "added", incomplete: "changed" };
const LEAST_LABEL_WIDTH = 44;
/** @type {[size: number, letter: string][]} */
const UNITS = [
  [1e12, "T"],
  [1e9, "B"],
  [1e6, "M"],
  [1e3, "K"],
];

/** @param {string} verdict */
export const toneOf = (verdict) => TONES[verdict] ?? "removed";

/**
 * A format object takes longer to make than the rest of the page takes to start.
 * @param {number} count
 */
export const exact = (count) => String(count).replace(/\B(?=(\d{3})+$)/g, ",");

/**
 * 1,774,464 is 1.77M.
 * @param {number} count
 */
export function rounded(count) {
  const [size, letter] = UNITS.find(([size]) => count >= size * 0.9995) ?? [1, ""];
  return `${Number((count / size).toPrecision(3))}${letter}`;
}

/** @param {number} count @param {string} noun @param {(count: number) => string} write */
export const countOf = (count, noun, write = exact) => `${write(count)} ${noun}${count === 1 ? "" : "s"}`;

/**
 * An old and a new number, written once if they read the same.
 * @param {number[]} pair
 * @param {(count: number) => string} write
 */
export function beforeAndAfter([before, after], write) {
  return write(before) !== write(after) ? `${write(before)} → ${write(after)}` : write(after);
}

/** @param {number[]} pair @param {string} noun @param {(count: number) => string} write */
export const countsOf = (pair, noun, write = exact) =>
  `${beforeAndAfter(pair, write)} ${noun}${largest(pair) === 1 ? "" : "s"}`;

/**
 * A fact is a text, or an old text, a new one, and whether that is a change.
 * @param {Fact} fact
 */
export const latest = (fact) => (Array.isArray(fact) ? fact[1] : fact);

/**
 * All that some facts say, to look for a word in.
 * @param {Fact[]} facts
 */
export const searchText = (facts) =>
  facts
    .flat()
    .filter((part) => typeof part === "string")
    .join("\n")
    .toLowerCase();

/**
 * The name of a dimension, cut. A size stays whole.
 * @param {string} name
 * @param {number} letters
 */
export const shortName = (name, letters) =>
  /^[A-Za-z_]/.test(name) && name.length > letters + 1 ? name.slice(0, letters) + "…" : name;

/**
 * The sizes of a shape say more than the long names of its dimensions, so those are cut first.
 * @param {string} whole
 * @param {number} room
 * @param {string} font
 */
export function shortType(whole, room, font) {
  /** @param {string} text */
  const fits = (text) => textWidth(text, font) <= room;
  if (fits(whole)) return whole;
  /** @param {number} letters */
  const cutTo = (letters) => whole.replace(/(?<=[[,])\w+/g, (name) => shortName(name, letters));
  const fitting = [5, 3, 1].map(cutTo).find(fits);
  if (fitting) return fitting;
  let text = cutTo(1).slice(0, 80);
  while (text && !fits(text + "…")) text = text.slice(0, -1);
  return room >= LEAST_LABEL_WIDTH ? text + "…" : "";
}

/**
 * What there is to say of a weight beside its figure.
 * @param {Weight} row
 */
export function outcomeOf({ breaks, outcome, heat }) {
  if (breaks) return `breaks ${breaks}`;
  return heat && outcome === "changed" ? "" : outcome;
}

/** @param {string[]} [source] A file with the number of a line, and that line. */
export const sourceElement = (source) =>
  source && html("code", { class: "source" }, html("span", {}, source[0]), source[1]);

/**
 * The verdict is a headline's first word.
 * @param {Headline} subject
 */
export function headlineParts({ headline, verdict }) {
  if (!verdict) return headline;
  const [word] = headline.match(/^\w*/);
  const parts = headline.slice(word.length).split(/`([^`]+)`/);
  return [
    html("b", { class: toneOf(verdict) }, word),
    parts.map((part, at) => (at % 2 ? html("code", {}, part) : part)),
  ];
}

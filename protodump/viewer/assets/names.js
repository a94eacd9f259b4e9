// Long names, cut so that no two read alike. What all the others have in the same place goes first.
//
//   unet.down_blocks.1.attentions.0.attn1.to_q.weight    …down_blocks.1.attentions.0.attn1.to_q.weight
//                                                        …d…1.a…0.attn1.to_q.weight

import { textWidth } from "./elements.js";

// Of a longer name, only the end is shown.
const LONGEST_NAME = 400;

/**
 * A number stays with the list that it indexes, and each step keeps its separator.
 * @param {string} name
 */
const stepsOf = (name) => name.slice(-LONGEST_NAME).match(/[^./]+(?:\.\d+(?![^./]))*[./]*|[./]+/g) ?? [];

/** @param {string} step */
function wordOf(step) {
  const end = step.search(/[._]?\d*(\.\d+)*[./]*$/);
  return step.slice(0, end);
}

/**
 * As few letters as tell it from the steps that other names have in its place, and all its numbers.
 * @param {string} step
 * @param {Set<string>} rivals
 */
function abbreviated(step, rivals) {
  const word = wordOf(step);
  const others = [...new Set([...rivals].map(wordOf))].filter((other) => other !== word);
  let length = 1;
  while (others.some((other) => other.startsWith(word.slice(0, length))) && length < word.length) length++;
  if (length + 2 >= word.length) return step;
  return `${word.slice(0, length)}…${step.slice(word.length).replace(/^[._]/, "")}`;
}

/** @param {string} step */
const isNumbered = (step) => /\.\d+[./]*$/.test(step);

export class ShortNames {
  /** @type {Map<string, Set<string>>} The steps that follow each start of a name. */
  following = new Map();
  /** @type {Map<string, Set<string>>} The starts that lead to each list of layers, by its name. */
  leading = new Map();

  /** @param {string[]} names */
  constructor(names) {
    for (const name of names) {
      const steps = stepsOf(name);
      const first = steps.findIndex(isNumbered);
      if (first >= 0) {
        const list = wordOf(steps[first]);
        this.leading.set(list, (this.leading.get(list) ?? new Set()).add(steps.slice(0, first).join("")));
      }
      let start = "";
      for (const step of steps) {
        if (!this.following.has(start)) this.following.set(start, new Set());
        this.following.get(start).add(step);
        start += step;
      }
    }
  }

  /**
   * The longest form that fits, or else the shortest there is.
   * @param {string} name
   * @param {number} room
   * @param {string} font
   */
  fitted(name, room, font) {
    const steps = stepsOf(name);
    const rivals = steps.map((_, at) => this.following.get(steps.slice(0, at).join("")));
    const places = steps.map((_, at) => at);
    // If the model has one list of that name, the list says where it lies.
    const first = steps.findIndex(isNumbered);
    const implied = first >= 0 && this.leading.get(wordOf(steps[first])).size === 1 ? first : 0;
    const shared = places.filter((at) => at < implied || rivals[at].size === 1);
    const telling = places.filter((at) => !shared.includes(at));
    // The last two steps say what kind of weight it is.
    const early = shared.filter((at) => at < steps.length - 2);
    let text = name;
    for (const at of [...early, ...telling, ...shared.slice(early.length).reverse()]) {
      if (textWidth(text, font) <= room) break;
      steps[at] = shared.includes(at) ? "…" : abbreviated(steps[at], rivals[at]);
      text = steps.join("").replace(/[./]?…+/g, "…");
    }
    return text === "…" ? name : text;
  }
}

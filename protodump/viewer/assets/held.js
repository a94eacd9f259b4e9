// The weights of a node, each once, under the name and the shape that the node has them by.

import { html, tail } from "./elements.js";
import { heatFigure } from "./faces.js";

/** @import { Fact, Item, Weight } from "./types.js" */

const OLD = 0;
const NEW = 1;

/** @param {Fact} fact @param {number} side */
const onSide = (fact, side) => (Array.isArray(fact) ? String(fact[side]) : fact);

/**
 * A weight that was joined from several, or split into them, has a row of the table for each part.
 * @param {Item} box
 * @param {Weight[]} rows
 */
function heldWeights(box, rows) {
  const own = box.mark === "removed" ? OLD : NEW;
  const other = own === OLD ? NEW : OLD;
  /** @type {Map<string, Weight[]>} */
  const byName = new Map();
  for (const row of rows) {
    const name = onSide(row.name, own);
    byName.set(name, [...(byName.get(name) ?? []), row]);
  }
  return [...byName].map(([name, parts]) => ({
    name,
    type: onSide(parts[0].type, own),
    row: parts[0],
    word: own === OLD ? "now" : "was",
    others: parts
      .map((row) => ({ name: onSide(row.name, other), type: onSide(row.type, other), row }))
      .filter((part) => part.name !== name || part.type !== onSide(part.row.type, own)),
  }));
}

/** @param {Item} box @param {Weight[]} rows @param {(row: Weight) => void} show */
export function heldWeightElements(box, rows, show) {
  /** @param {{ name: string, type: string, row: Weight }} weight @param {string} word @param {string} [news] */
  const link = ({ name, type, row }, word, news) =>
    html(
      "button",
      { class: word ? "step partner" : "step held", title: name, click: () => show(row) },
      word,
      tail(name),
      html("span", { class: "aside" }, [type, news].filter(Boolean).join(", ")),
    );
  /** @param {Weight} row */
  const newsOf = (row) => heatFigure(row) || (row.mark && row.outcome);
  return heldWeights(box, rows).map((weight) => [
    link(weight, "", weight.others.length ? "" : newsOf(weight.row)),
    weight.others.map((part) => link(part, weight.word, newsOf(part.row))),
  ]);
}

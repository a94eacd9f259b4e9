// Which weights the words in the table's filter mean.

import { searchText } from "./words.js";

/** @import { Weight } from "./types.js" */

/**
 * PyTorch writes a dot where an exporter writes a slash.
 * @param {string} text
 */
const dotted = (text) => text.toLowerCase().replaceAll("/", ".");

/**
 * What the names of weights have before their layer's path, such as "bert.". Paths leave that out.
 * @param {Weight[]} rows
 */
function wrapperOf(rows) {
  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const row of rows.filter(({ layer }) => layer)) {
    const name = dotted(row.label);
    const at = name.indexOf(`${dotted(row.layer.path)}.`);
    if (at >= 0) counts.set(name.slice(0, at), (counts.get(name.slice(0, at)) ?? 0) + 1);
  }
  return [...counts].sort((a, b) => b[1] - a[1])[0]?.[0] ?? "";
}

/**
 * All that a weight may be called. One whose name an exporter made up also gets the name that it had in PyTorch.
 * @param {Weight} row
 * @param {string} wrapper
 */
function namesOf(row, wrapper) {
  const names = searchText([row.label, row.name, row.type]).split("\n");
  const scopes = row.items.map(({ kind, face }) => (kind === "node" ? face[1].replace(/[^/]*$/, "") : ""));
  const hasOwnName = /[./](weight|bias)/.test(searchText([row.name]));
  const leaf = / bias$/.test(row.label) ? "bias" : "weight";
  const layer = row.layer ? `${wrapper}${row.layer.path}.` : "";
  return [...names, ...scopes, hasOwnName || !layer ? layer : layer + leaf].map(dotted);
}

/**
 * The words for what became of it, such as "removed" or "transposed".
 * @param {Weight} row
 */
function kindsOf(row) {
  const texts = [
    row.mark,
    row.outcome,
    row.step,
    row.heat && `moved ${row.heat[1]}`,
    row.breaks && `breaks ${row.breaks}`,
  ];
  return texts.filter(Boolean).flatMap((text) => text.toLowerCase().split(/[ ,]+/));
}

/** @param {string} text @param {string[]} pieces */
function hasInOrder(text, pieces) {
  let from = 0;
  for (const piece of pieces) {
    const at = text.indexOf(piece, from);
    if (at < 0) return false;
    from = at + piece.length;
  }
  return true;
}

export class Filter {
  /** @type {Map<Weight, { names: string[], kinds: string[] }>} */
  known = new Map();
  /** @type {string | null} */
  wrapper = null;

  /** @param {Weight[]} rows */
  constructor(rows) {
    this.rows = rows;
  }

  /**
   * Each word must be part of a name or a type, or be a kind. `*` is any text, and `!` turns a word around.
   * @param {Weight} row
   * @param {string} query
   */
  matches(row, query) {
    const words = query.split(/\s+/).filter((word) => word && word !== "!");
    return words.every((word) => (word.startsWith("!") ? !this.has(row, word.slice(1)) : this.has(row, word)));
  }

  /** @param {Weight} row @param {string} word */
  has(row, word) {
    this.wrapper ??= wrapperOf(this.rows);
    if (!this.known.has(row)) this.known.set(row, { names: namesOf(row, this.wrapper), kinds: kindsOf(row) });
    const { names, kinds } = this.known.get(row);
    const pieces = dotted(word).split("*");
    return kinds.includes(word.toLowerCase()) || names.some((name) => hasInOrder(name, pieces));
  }
}

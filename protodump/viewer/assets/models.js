// The list of a report's models, with those that fail first. One that is drawn comes packed.
// The others come as lines of text.

import { breakable, byId, classes, html, setChildren } from "./elements.js";
import { noteElements } from "./panel.js";
import { countOf, headlineParts, toneOf } from "./words.js";

/** @import { ListData, ListedModel, ModelData } from "./types.js" */

/** @param {string} packed @returns {Promise<ModelData>} */
export async function unpack(packed) {
  const bytes = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

/** @param {ListData} list @param {(index: number) => void} open */
export function listModels({ models, notes }, open) {
  /** @param {ListedModel} entry @param {number} index */
  const card = (entry, index) => {
    const content = [
      html(
        "span",
        { class: "title" },
        breakable(entry.title),
        entry.packed && html("span", { class: "aside" }, "Open ▸"),
      ),
      html("span", {}, headlineParts(entry)),
      entry.undrawn && html("span", { class: "faint" }, `Not drawn: ${entry.undrawn}`),
    ];
    const lines = entry.lines?.length > 0 && html("pre", {}, entry.lines.join("\n"));
    const className = classes("card", `tone-${toneOf(entry.verdict)}`);
    // The header already has the title and the verdict of a model that stands alone.
    if (models.length === 1) return (lines || entry.undrawn) && html("div", { class: className }, content[2], lines);
    if (!entry.packed) return html("div", { class: className }, content, lines);
    return html("button", { class: className, id: `model-${index + 1}`, click: () => open(index) }, content);
  };
  const cards = models.map((entry, index) => ({ entry, element: card(entry, index) }));
  /** @param {(entry: ListedModel) => boolean} isWanted */
  const those = (isWanted) => cards.filter(({ entry }) => isWanted(entry)).map(({ element }) => element);
  const news = [...those(({ fails }) => fails), ...those(({ fails, isNews }) => isNews && !fails)];
  const same = those(({ isNews }) => !isNews);
  const summary = html("summary", {}, `${countOf(same.length, "model")} ${same.length === 1 ? "is" : "are"} the same`);
  const folded = news.length > 0 && same.length > 0 ? html("details", {}, summary, same) : same;
  setChildren(byId("models"), noteElements(notes), news, folded);
}

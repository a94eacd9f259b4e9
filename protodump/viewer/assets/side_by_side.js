// The settings or the tokenizer of two checkpoints, old beside new, with what changed first.

import { breakable, classes, html, setChildren } from "./elements.js";
import { exact } from "./words.js";

/** @import { SideBySide, SideBySideLine } from "./types.js" */

const FIRST_LINES = 14;

/** @param {string} key */
const wrappable = (key) => key.split(/(?<=[._/])/).map((part) => [part, html("wbr")]);

/** @param {SideBySideLine} line */
function lineElements({ label, values, keys, isChange, notes }) {
  /** @param {string} value @param {number} side */
  const cell = (value, side) =>
    html("td", { class: side ? "new" : "old" }, breakable(value), keys && html("small", {}, wrappable(keys[side])));
  const noteLines = notes?.map((note) => html("div", {}, note));
  return [
    html("tr", { class: classes(isChange && "differs") }, html("th", {}, wrappable(label)), values.map(cell)),
    notes && html("tr", { class: "notes" }, html("td", { colspan: 3 }, noteLines)),
  ];
}

/** @param {SideBySide} table */
export function sideBySide({ title, lines, count, changed, unseen }) {
  const first = lines.slice(0, Math.max(FIRST_LINES, changed));
  const body = html("tbody", {}, first.map(lineElements));
  const showAll = () => {
    setChildren(body, lines.map(lineElements));
    more.replaceWith(
      lines.length < count ? html("p", { class: "faint" }, `and ${exact(count - lines.length)} more`) : "",
    );
  };
  const more = html("button", { class: "link", click: showAll }, `Show ${exact(count - first.length)} more`);
  const tally = changed
    ? html("span", { class: "removed" }, `${exact(changed)} of ${exact(count)} changed`)
    : html("span", {}, "no change reported");
  const headings = ["", "Old", "New"].map((word) => html("th", {}, word));
  return html(
    "section",
    { "aria-label": title },
    html("h2", {}, title, tally),
    unseen.map((text) => html("p", { class: "note" }, `Not compared: ${text}`)),
    html("table", {}, html("thead", {}, html("tr", {}, headings)), body),
    first.length < count && more,
  );
}

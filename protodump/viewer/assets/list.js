// A scrolling list of any length, whose rows have one height. Only the rows in view are in the DOM.

import { clamp, fill, html } from "./elements.js";

const SPARE_ROWS = 10;

/** @template Entry */
export class List {
  /** @type {Entry[]} */
  entries = [];
  current = -1;
  /** @type {Map<number, HTMLElement>} */
  rows = new Map();

  /**
   * `render` makes the element of an entry. `choose` gets the entry that the user picks, and whether by a click.
   * @param {HTMLElement} element
   * @param {number} rowHeight
   * @param {(entry: Entry) => HTMLElement} render
   * @param {(entry: Entry, isClick: boolean) => void} choose
   */
  constructor(element, rowHeight, render, choose) {
    this.element = element;
    this.rowHeight = rowHeight;
    this.render = render;
    this.choose = choose;
    this.content = html("div", { class: "list-content", role: "none" });
    fill(element, { class: "list", tabindex: 0, scroll: () => this.draw(), keydown: (event) => this.onKey(event) }, [
      this.content,
    ]);
    new ResizeObserver(() => this.draw()).observe(element);
  }

  /** @param {Entry[]} entries @param {Entry} [current] */
  show(entries, current) {
    const before = this.entries[this.current];
    this.entries = entries;
    this.current = entries.indexOf(current);
    this.rows.clear();
    this.content.replaceChildren();
    this.content.style.height = `${entries.length * this.rowHeight}px`;
    if (current !== before) this.scrollToCurrent();
    this.draw();
  }

  scrollToCurrent() {
    if (this.current < 0) return;
    const { element } = this;
    const top = this.current * this.rowHeight;
    element.scrollTop = clamp(element.scrollTop, top + this.rowHeight - element.clientHeight, top);
  }

  draw() {
    if (!this.entries.length) return;
    const { element, rowHeight } = this;
    const first = Math.max(0, Math.floor(element.scrollTop / rowHeight) - SPARE_ROWS);
    const end = Math.min(this.entries.length, first + Math.ceil(element.clientHeight / rowHeight) + 2 * SPARE_ROWS);
    for (const [at, row] of this.rows) {
      if (at >= first && at < end) continue;
      row.remove();
      this.rows.delete(at);
    }
    for (let at = end - 1; at >= first; at--) {
      if (!this.rows.has(at)) this.content.insertBefore(this.row(at), this.rows.get(at + 1) ?? null);
    }
    element.setAttribute("aria-activedescendant", this.rows.get(this.current)?.id ?? "");
  }

  /** @param {number} at */
  row(at) {
    const entry = this.entries[at];
    const row = this.render(entry);
    row.id = `${this.element.id}-${at}`;
    row.setAttribute("aria-selected", String(at === this.current));
    row.style.top = `${at * this.rowHeight}px`;
    row.style.height = `${this.rowHeight}px`;
    row.addEventListener("click", () => this.choose(entry, true));
    this.rows.set(at, row);
    return row;
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const page = Math.floor(this.element.clientHeight / this.rowHeight);
    const move = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, Home: -Infinity, End: Infinity }[
      event.key
    ];
    const isChoice = event.key === "Enter" || event.key === " ";
    if ((move === undefined && !isChoice) || !this.entries.length) return;
    event.preventDefault();
    this.choose(this.entries[clamp(this.current + (move ?? 0), 0, this.entries.length - 1)], isChoice);
  }
}

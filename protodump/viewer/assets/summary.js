// The list of a diff's changes. An entry is one kind of change, and its steps are the places where that happened.

import { breakable, byId, clamp, html, setChildren, tail } from "./elements.js";
import { exact, sourceElement } from "./words.js";

/** @import { Model } from "./model.js" */
/** @import { Viewer } from "./viewer.js" */
/** @import { EntryData } from "./types.js" */

const TOP_STEPS = 3;

/** @typedef {EntryData & { list: HTMLElement, button?: HTMLElement, isWhole: boolean | null }} Entry */

/** @param {Entry} entry @param {number} at */
const stepButton = (entry, at) => /** @type {HTMLElement | undefined} */ (entry.list.children[at]);

export class Summary {
  /** @type {Entry[]} */
  entries = [];
  /** @type {HTMLElement | null} */
  current = null;

  /** @param {Viewer} viewer */
  constructor(viewer) {
    this.viewer = viewer;
  }

  /** @param {Model} model */
  load({ summary, isDiff }) {
    /** @param {number} at */
    const isFirstOfSection = (at) => summary[at].section !== summary[at - 1]?.section;
    this.entries = summary.map((entry) => ({
      ...entry,
      list: html("div", { class: "steps" }),
      isWhole: /** @type {boolean | null} */ (null),
    }));
    const parts = this.entries.map((entry, at) => [
      isFirstOfSection(at) && html("h2", {}, entry.section),
      this.heading(entry),
      entry.list,
    ]);
    setChildren(byId("summary"), parts.length ? parts : isDiff && html("p", { class: "remark" }, "Nothing changed."));
    this.current = null;
  }

  /** @param {Entry} entry */
  heading(entry) {
    const content = [
      breakable(entry.text.replace(/(\d) (?=[A-Z])/g, "$1\u00a0")),
      sourceElement(entry.source),
      entry.notes.map((note) => html("small", {}, breakable(note))),
    ];
    if (!entry.steps.length) return html("p", { class: "remark" }, content);
    entry.button = html("button", { class: "entry", click: () => this.viewer.pickStep(entry.steps[0]) }, content);
    return entry.button;
  }

  // An entry lists all its steps once one of them is reached, and goes on doing so: nothing moves under the pointer.
  draw() {
    const { step } = this.viewer;
    for (const entry of this.entries) {
      const position = entry.steps.indexOf(step);
      const isWhole = Boolean(entry.isWhole) || position >= (this.isRanked(entry) ? TOP_STEPS : 0);
      if (isWhole !== entry.isWhole) this.listSteps(entry, isWhole);
    }
    const entry = this.entries.find(({ steps }) => steps.includes(step));
    const current = entry && (stepButton(entry, entry.steps.indexOf(step)) ?? entry.button);
    if (current === this.current) return;
    this.current?.removeAttribute("aria-current");
    this.current = current;
    if (!current) return;
    current.setAttribute("aria-current", "true");
    // scrollIntoView would also scroll a page around this one.
    const box = byId("changes");
    const top = current.offsetTop;
    box.scrollTop = clamp(box.scrollTop, top + current.offsetHeight - box.clientHeight + 8, top - 8);
  }

  /** @param {Entry} entry */
  isRanked(entry) {
    return entry.areWeights || (entry.steps.length > 1 && this.viewer.model.steps[entry.steps[0]].isCause);
  }

  /** @param {Entry} entry @param {boolean} isWhole */
  listSteps(entry, isWhole) {
    entry.isWhole = isWhole;
    const { viewer } = this;
    const count = entry.steps.length;
    if (count < 2 && !entry.areWeights) return;
    const first = this.isRanked(entry) ? entry.steps.slice(0, TOP_STEPS) : [];
    const listed = isWhole ? entry.steps : first;
    /** @param {number} step */
    const row = (step) => {
      const { label, figure } = viewer.model.steps[step];
      return html(
        "button",
        { class: "step", title: label, click: () => viewer.pickStep(step) },
        entry.areWeights ? html("span", {}, breakable(label)) : tail(label),
        html("span", { class: "aside" }, figure),
      );
    };
    const listAll = () => {
      this.listSteps(entry, true);
      stepButton(entry, listed.length).focus();
      this.draw();
    };
    const rows = [...new Set(entry.steps.map((step) => viewer.model.weights[viewer.model.steps[step].row]))];
    const more = entry.areWeights
      ? html(
          "button",
          { class: "step more", click: () => viewer.showRows(rows, entry.text) },
          `All ${exact(rows.length)} in the table`,
        )
      : html("button", { class: "step more", click: listAll }, `and ${exact(count - listed.length)} more`);
    setChildren(entry.list, listed.map(row), listed.length > 0 && listed.length < count && more);
  }
}

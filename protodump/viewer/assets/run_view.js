// What running both models showed: the causes, the error against depth, and each trial.

import { depthChart } from "./depth_chart.js";
import { breakable, byId, html, setChildren } from "./elements.js";
import { shadedText } from "./shaded_text.js";
import { exact, sourceElement } from "./words.js";

/** @import { Viewer } from "./viewer.js" */
/** @import { CauseData, Child, Depth, LanguageData, RunData, TrialData } from "./types.js" */

const FIRST_CAUSES = 3;

/** @param {string} title @param {string} meaning @param {...Child} content */
const section = (title, meaning, ...content) =>
  html("section", { "aria-label": title }, html("h2", {}, title), html("p", { class: "faint" }, meaning), content);

/** @param {TrialData} trial */
function trialRow({ words, inputs, verdict, heat, reason, isShown, hasLargeValues }) {
  const remarks = [inputs.join(", "), hasLargeValues && "held to a wider tolerance", reason].filter(Boolean);
  return html(
    "tr",
    { class: "trial" },
    html(
      "th",
      {},
      words,
      isShown && html("span", { class: "pill faint" }, "shown"),
      remarks.map((remark) => html("small", {}, breakable(remark))),
    ),
    html("td", { class: verdict === "agree" ? "added" : "removed" }, reason ? "cannot run" : verdict),
    html("td", {}, !reason && heat[1]),
  );
}

/** @param {Depth} layer */
const wordsForLayer = ({ name, storage, heat, explained }) => [
  html("b", {}, heat[1]),
  " in ",
  breakable(name),
  storage && ` (${storage})`,
  `, where rounding explains at most ${explained[1]}`,
];

/** @param {LanguageData} data @param {number} width */
const language = ({ differences, text, layers }, width) => [
  differences.map((difference) => html("p", { class: "note" }, difference)),
  text?.tokens.length > 0 &&
    section(
      "The text",
      "Each token is shaded by the KL divergence between the two models' predictions of it.",
      shadedText(text),
    ),
  layers.length > 1 &&
    section(
      "The error that each layer adds",
      "As they run, up to the first cause, each fed the other model's values. Grey is the most that rounding explains.",
      depthChart(layers, { width, describe: wordsForLayer }),
    ),
];

export class RunView {
  drawnWidth = 0;

  /** @param {Viewer} viewer */
  constructor(viewer) {
    this.viewer = viewer;
    new ResizeObserver(() => {
      if (viewer.model && viewer.view === "run") this.draw();
    }).observe(byId("run"));
  }

  load() {
    this.drawnWidth = 0;
  }

  draw() {
    const width = byId("run-parts").clientWidth;
    if (width === this.drawnWidth) return;
    this.drawnWidth = width;
    const { run } = this.viewer.model;
    setChildren(
      byId("run-parts"),
      run.reason && html("p", { class: "note" }, run.reason),
      run.causes.length > 0 && this.causes(run.causes),
      run.language && language(run.language, width),
      run.depths.length > 1 && this.depths(run, width),
      run.trials.length > 0 &&
        section(
          "Trials",
          "Both models on one set of inputs each, with the error of the output that lies furthest off.",
          html("table", {}, run.trials.map(trialRow)),
        ),
    );
  }

  /** @param {RunData} run @param {number} width */
  depths({ depths, tolerance }, width) {
    const { viewer } = this;
    /** @param {Depth} point */
    const describe = ({ name, heat, box, isCause }) => [
      html("b", {}, heat[1]),
      " after ",
      box ? html("button", { class: "link", click: () => viewer.goTo(viewer.model.item(box)) }, breakable(name)) : name,
      isCause && ", a cause",
    ];
    return section(
      "Error against depth",
      "How far each new value lies from the old one, from the inputs to the outputs. Large dots are causes.",
      depthChart(depths, { width, limit: tolerance, describe }),
    );
  }

  /** @param {CauseData[]} causes */
  causes(causes) {
    /** @param {CauseData} cause */
    const card = ({ place, heat, notes, source, steps }) => {
      const content = [
        html("span", {}, html("b", {}, heat[1]), " at ", breakable(place)),
        sourceElement(source),
        notes.map((note) => html("small", {}, breakable(note))),
      ];
      if (!steps) return html("div", { class: "cause" }, content);
      return html("button", { class: "cause", click: () => this.viewer.pickStep(steps[0]) }, content);
    };
    const showAll = () => more.replaceWith(...causes.slice(FIRST_CAUSES).map(card));
    const more = html("button", { class: "link", click: showAll }, `Show ${exact(causes.length - FIRST_CAUSES)} more`);
    return section(
      "Causes",
      "Fed the same values on both sides, each of these still gives a different result.",
      causes.slice(0, FIRST_CAUSES).map(card),
      causes.length > FIRST_CAUSES && more,
    );
  }
}

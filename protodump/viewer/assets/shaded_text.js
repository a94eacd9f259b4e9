// A language model's text. Each token is shaded by how far the two models' predictions of it lie apart.

import { clamp, classes, html, setChildren } from "./elements.js";
import { heatSize } from "./model.js";
import { countOf, exact } from "./words.js";

/** @import { Heat, ShadedText, Token } from "./types.js" */

/**
 * Most tokens lie far below the worst, and a root keeps them apart.
 * @param {Heat} kl
 * @param {Heat} full
 */
const shareOf = ([size], full) => (size === null ? 1 : Math.sqrt(Math.min(1, size / full[0])));

/** @param {Token} token */
function wordsFor({ text, kl, isOtherTop }) {
  const piece = text ? JSON.stringify(text) : "a part of a character";
  if (!kl) return `${piece} was not predicted`;
  return `KL ${kl[1]} at ${piece}${isOtherTop ? ", where the top token differs" : ""}`;
}

/** @param {ShadedText} text */
export function shadedText({ tokens, scored, full }) {
  const readout = html("figcaption", { class: "readout", "aria-live": "polite" });
  let current = 0;
  /** @param {number} at */
  const pointAt = (at) => {
    spans[current].removeAttribute("aria-current");
    current = clamp(at, 0, tokens.length - 1);
    spans[current].setAttribute("aria-current", "true");
    setChildren(readout, wordsFor(tokens[current]));
  };
  /** @param {number} at */
  const goTo = (at) => {
    pointAt(at);
    const { offsetTop, offsetHeight } = spans[current];
    box.scrollTop = clamp(box.scrollTop, offsetTop + offsetHeight - box.clientHeight + 8, offsetTop - 8);
  };
  const spans = tokens.map(({ text, kl, isOtherTop }, at) =>
    html(
      "span",
      {
        class: classes("token", isOtherTop && "other-top"),
        style: kl && `--share: ${shareOf(kl, full).toFixed(2)}`,
        pointerenter: () => pointAt(at),
      },
      // A line end has no width to shade, nor has a token that is only part of a character.
      text.replaceAll("\n", "↵\n") || "·",
    ),
  );
  /** @param {KeyboardEvent} event */
  const keydown = (event) => {
    const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!move) return;
    event.preventDefault();
    goTo(current + move);
  };
  const box = html("div", { class: "tokens", tabindex: 0, role: "group", "aria-label": "The text", keydown }, spans);
  const sizes = tokens.map(({ kl }) => heatSize({ heat: kl }));
  const worst = sizes.reduce((best, size, at) => (size > sizes[best] ? at : best), 0);
  const shown = tokens.filter(({ kl }) => kl).length;
  const legend = html(
    "div",
    { class: "legend" },
    html("span", {}, "KL 0", html("i", { class: "token ramp" }), `${full[1]} or more`),
    html("span", { class: "other-top" }, "another top token"),
    shown < scored && html("span", {}, `the first ${exact(shown)} of ${countOf(scored, "token")}`),
    html("button", { class: "link", click: () => goTo(worst) }, "Go to the worst"),
  );
  pointAt(worst);
  return html("figure", { class: "shaded-text" }, legend, box, readout);
}

// Elements are only ever built here, and text only ever set as text: a model's names are untrusted.

/** @import { Attributes, Child } from "./types.js" */

/** @param {string} id */
export const byId = (id) => document.getElementById(id);

/** @param {string} id */
export const fieldById = (id) => /** @type {HTMLInputElement} */ (byId(id));

/**
 * Children may be nested in lists. One that is false, empty or absent is left out.
 * @param {Element} element
 * @param {...Child} children
 */
export function setChildren(element, ...children) {
  const fragment = document.createDocumentFragment();
  /** @param {Child} child */
  const append = (child) => {
    if (Array.isArray(child)) child.forEach(append);
    else if (child) fragment.append(child);
  };
  append(children);
  element.replaceChildren(fragment);
}

/**
 * An attribute whose value is a function is a listener.
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {Child} children
 */
export function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, /** @type {EventListener} */ (value));
    else if (value !== undefined) element.setAttribute(name, String(value));
  }
  setChildren(element, children);
  return element;
}

/** @param {keyof HTMLElementTagNameMap} tag @param {Attributes} attributes @param {...Child} children */
export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

/** @param {keyof SVGElementTagNameMap} tag @param {Attributes} attributes @param {...Child} children */
export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS(byId("signposts").namespaceURI, tag), attributes, children);

/** @param {...(string | false)} names */
export const classes = (...names) => names.filter(Boolean).join(" ");

/** @param {string} id @param {() => void} action */
export const onClick = (id, action) => byId(id).addEventListener("click", () => action());

/**
 * Lets a long name or type wrap at its separators.
 * @param {string} text
 */
export const breakable = (text) => text.split(/(?<=[/.,])(?=[A-Za-z{])|(?=\[)/).map((part) => [part, html("wbr")]);

/**
 * One line that loses its start if it must be cut, since the end of a name says the most.
 * @param {string} text
 * @param {string} [className]
 */
export const tail = (text, className) =>
  html("span", { class: classes("tail", className) }, html("bdi", { dir: "ltr" }, text));

/** @param {number} value @param {number} least @param {number} most */
export const clamp = (value, least, most) => Math.max(least, Math.min(most, value));

/** @param {number[]} values @param {number} least */
export const largest = (values, least = 0) => values.reduce((most, value) => Math.max(most, value), least);

/** @param {number[]} values */
export const smallest = (values) => values.reduce((least, value) => Math.min(least, value), Infinity);

/** @param {number[]} values */
export const sum = (values) => values.reduce((total, value) => total + value, 0);

const ruler = document.createElement("canvas").getContext("2d");
const FONT_FAMILY = getComputedStyle(document.body).fontFamily;
let rulerFont = "";

/**
 * `font` is a weight and a size, as in the style sheet.
 * @param {string} text
 * @param {string} font
 */
export function textWidth(text, font) {
  if (rulerFont !== font) {
    rulerFont = font;
    ruler.font = `${font} ${FONT_FAMILY}`;
  }
  return ruler.measureText(text).width;
}

// Elements are only ever built here, and text only ever set as text: a model's names are untrusted.

const byId = (id) => document.getElementById(id);

// Children may be nested in lists. One that is false, empty or absent is left out.
function setChildren(element, ...children) {
  const fragment = document.createDocumentFragment();
  for (const child of children.flat(Infinity)) if (child) fragment.append(child);
  element.replaceChildren(fragment);
  return element;
}

// An attribute whose value is a function is a listener.
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== undefined) element.setAttribute(name, value);
  }
  return setChildren(element, children);
}

const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS(byId("signposts").namespaceURI, tag), attributes, children);

const classes = (...names) => names.filter(Boolean).join(" ");

const onClick = (id, action) => byId(id).addEventListener("click", () => action());

// Lets a long name or type wrap at its separators.
const breakable = (text) => text.split(/(?<=[/.,])(?=[A-Za-z{])|(?=\[)/).map((part) => [part, html("wbr")]);

// One line that loses its start if it must be cut, since the end of a name says the most.
const tail = (text, className) =>
  html("span", { class: classes("tail", className) }, html("bdi", { dir: "ltr" }, text));

const clamp = (value, least, most) => Math.max(least, Math.min(most, value));

const largest = (values, least = 0) => values.reduce((most, value) => Math.max(most, value), least);

const sum = (values) => values.reduce((total, value) => total + value, 0);

const ruler = document.createElement("canvas").getContext("2d");
const FONT_FAMILY = getComputedStyle(document.body).fontFamily;

// `font` is a weight and a size, as in the style sheet.
function textWidth(text, font) {
  if (ruler.lastFont !== font) ruler.font = `${(ruler.lastFont = font)} ${FONT_FAMILY}`;
  return ruler.measureText(text).width;
}

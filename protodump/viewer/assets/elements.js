// Elements are only ever built here, and text only ever set as text: a model's names are untrusted.

const byId = (id) => document.getElementById(id);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else element.setAttribute(name, value);
  }
  element.append(...children.filter((child) => child !== null));
  return element;
}

const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS(byId("canvas").namespaceURI, tag), attributes, children);

// Lets a long name or type wrap at its separators.
const breakable = (text) => text.split(/(?<=[/.,])(?=[A-Za-z{])|(?=\[)/).flatMap((part) => [part, html("wbr")]);

const clipEnd = (text, most) => (text.length > most ? text.slice(0, most - 1) + "…" : text);

// The end of a name says more than its start.
const clipStart = (text, most) => (text.length > most ? "…" + text.slice(1 - most) : text);

const SIGNS = { added: "+", removed: "−", changed: "~" };

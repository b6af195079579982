// Elements are only ever built here, and a string only ever becomes a text node.

export const find = (selector) => document.querySelector(selector);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  show(element, children);
  return element;
}

export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Children may be nested in arrays. Null, undefined and false are left out. */
export function show(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
}

/** Leaves the same text alone, so that a screen reader does not announce it at every poll. */
export function say(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export const empty = (text) => html("p", { class: "empty" }, text);

export const pill = (tone, text) => html("span", { class: `pill ${tone}` }, text);

export const figure = (name, value, note) =>
  html("div", {}, html("dt", {}, name), html("dd", {}, value), note && html("dd", { class: "hint" }, note));

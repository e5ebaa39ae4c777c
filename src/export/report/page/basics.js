"use strict";
// Elements and formats. Texts only ever become text nodes, so none can become markup.

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined) node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child !== null && child !== undefined));
  return node;
}

const html = (tag, attributes, ...children) =>
  filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const byId = (id) => document.getElementById(id);

const isKnown = Number.isFinite;
const rounded = (number, digits) => String(Number(number.toPrecision(digits)));
const countText = (count) => count.toLocaleString("en-US");
const plural = (count, noun) => `${countText(count)} ${noun}${count === 1 ? "" : "s"}`;
const ratioText = (ratio) => (isKnown(ratio) ? `${ratio.toFixed(ratio < 100 ? 2 : 0)}×` : "");
const pairsText = (pairs) => pairs.map(([name, value]) => `${name}=${value}`).join(" ");
const shortened = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

function timeText(ms, format = (number) => number.toPrecision(4)) {
  if (!isKnown(ms)) return "";
  if (ms >= 1000) return `${format(ms / 1000)} s`;
  return ms >= 1 ? `${format(ms)} ms` : `${format(ms * 1000)} µs`;
}

// Numbers by size, then texts; what is not known comes last.
function compareValues(a, b) {
  if (typeof a !== typeof b) return typeof a === "number" ? -1 : 1;
  return a < b ? -1 : a > b ? 1 : 0;
}

const asSortKey = (text) => (text !== "" && isKnown(Number(text)) ? Number(text) : text);
const quantile = (sorted, share) => sorted[Math.round(share * (sorted.length - 1))];
const indexes = (count) => Array.from({ length: count }, (_, index) => index);


// Text from the pipeline reaches the page only as text nodes and attribute values, never as markup.

const byId = (id) => document.getElementById(id);
const greatest = (numbers) => numbers.reduce((a, b) => Math.max(a, b), 0);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}
const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS(byId("graph").namespaceURI, tag), attributes, children);
const classes = (flags) => Object.keys(flags).filter((name) => flags[name]).join(" ");

function duration(microseconds, digits = 3) {
  const [scale, unit] = microseconds >= 999500 ? [1e6, "s"] : microseconds >= 999.5 ? [1e3, "ms"] : [1, "µs"];
  return `${Number((microseconds / scale).toPrecision(digits))} ${unit}`;
}
function size(bytes) {
  const unit = Math.min(4, Math.floor(Math.log10(Math.max(bytes, 1) / 0.9995) / 3));
  return `${Number((bytes / 1000 ** unit).toPrecision(3))} ${["B", "kB", "MB", "GB", "TB"][unit]}`;
}

const atMost = (node) => (node.bytes_at_most ? "≤ " : "");
const bandwidth = (node) => (node.gb_per_s === null ? "" : `${atMost(node)}${node.gb_per_s.toFixed(node.gb_per_s < 10 ? 2 : 0)} GB/s`);
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const count = (number) => number.toLocaleString("en", { maximumFractionDigits: 1 });

// The colour of a heat from 0 to 1, and of text on it.
function heatColours(heat) {
  const stops = [[255, 247, 222], [254, 212, 128], [250, 146, 66], [196, 40, 40]];
  const place = Math.min(heat, 0.999) * (stops.length - 1);
  const [from, to] = stops.slice(Math.floor(place));
  const mixed = from.map((value, k) => Math.round(value + (to[k] - value) * (place % 1)));
  return { fill: `rgb(${mixed})`, ink: heat > 0.82 ? "#fff" : "#1b2230" };
}

// Why a node has no time of its own to show, or nothing.
function whyUntimed(node) {
  if (node.calls === 0) return node.enabled ? "did not run" : "disabled";
  return node.fused_into !== null && node.time_us === 0 ? "fused" : "";
}

const ruler = document.createElement("canvas").getContext("2d");
function shortened(text, width, font) {
  if (ruler.chosenFont !== font) ruler.font = `${(ruler.chosenFont = font)} system-ui, sans-serif`;
  if (ruler.measureText(text).width <= width) return text;
  const letters = [...text].slice(0, width / 3);
  while (letters.length > 0 && ruler.measureText(`${letters.join("")}…`).width > width) letters.pop();
  return `${letters.join("")}…`;
}

// Calls `move(dx, dy)` while the element is dragged, and `zoom(factor, x, y)` for the wheel.
function makeMovable(element, move, zoom) {
  let travelled = 0;
  element.addEventListener("pointerdown", () => (travelled = 0));
  element.addEventListener("pointermove", (event) => {
    if (event.buttons !== 1) return;
    travelled += Math.abs(event.movementX) + Math.abs(event.movementY);
    if (travelled > 4) element.setPointerCapture(event.pointerId);
    move(event.movementX, event.movementY);
  });
  element.addEventListener("click", (event) => travelled > 4 && event.stopImmediatePropagation(), true);
  element.addEventListener("wheel", (event) => {
    event.preventDefault();
    const { left, top } = element.getBoundingClientRect();
    zoom(Math.exp(-event.deltaY * (event.deltaMode === 0 ? 0.002 : 0.05)), event.clientX - left, event.clientY - top);
  }, { passive: false });
}

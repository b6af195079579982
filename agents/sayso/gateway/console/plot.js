// What all charts are drawn with. Positions are shares of the plot from its bottom left, so CSS alone sizes it.

import { html, svg } from "./dom.js";

const SIDE = 1000;

export const across = (share) => `${(100 * share).toFixed(3)}%`;
const down = (share) => across(1 - share);

/** An axis from 0 to a round number that is at least `most`, in no more than `steps` steps. */
export function roundAxis(most, steps, text) {
  const power = 10 ** Math.floor(Math.log10(most / steps));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((size) => size * steps >= most);
  const used = Math.ceil(most / step);
  const ticks = Array.from({ length: used + 1 }, (_, number) => [number / used, text(number * step)]);
  return { top: used * step, ticks };
}

export const line = (kind, x1, y1, x2, y2) =>
  svg("line", { class: kind, x1: across(x1), y1: down(y1), x2: across(x2), y2: down(y2) });

export const box = (kind, x, y, width, height) =>
  svg("rect", { class: kind, x: across(x), y: down(y + height), width: across(width), height: across(height) });

export const dot = (kind, x, y, r) => svg("circle", { class: kind, cx: across(x), cy: down(y), r });

export const label = (text, x, y, attributes) => svg("text", { x: across(x), y: down(y), ...attributes }, text);

/** Each stroke is a list of [x, y]. A stroke of one point shows as a dot. */
export function path(kind, strokes) {
  const point = ([x, y]) => `${(SIDE * x).toFixed(1)} ${(SIDE * (1 - y)).toFixed(1)}`;
  const d = strokes.map((stroke) => `M${stroke.map(point).join("L")}h0`).join("");
  return svg("svg", { viewBox: `0 0 ${SIDE} ${SIDE}`, preserveAspectRatio: "none" }, svg("path", { class: kind, d }));
}

/** `x` and `y` are ticks, each [position, text]. `about` is read out in place of the picture. */
export function plot({ about, x = [], y = [] }, ...marks) {
  const anchor = (at) => (at < 0.03 ? "start" : at > 0.97 ? "end" : "middle");
  const picture = svg(
    "svg",
    { role: "img", "aria-label": about },
    y.map(([at, text]) => [line("grid", 0, at, 1, at), label(text, 0, at, { dx: -8, dy: 4, "text-anchor": "end" })]),
    x.map(([at, text]) => label(text, at, 0, { dy: 18, "text-anchor": anchor(at) })),
    marks,
  );
  return html("div", { class: y.length ? "plot scaled" : "plot" }, picture);
}

/** Each entry is [tone, name, value]. */
export const legend = (entries) =>
  html(
    "ul",
    { class: "legend" },
    entries.map(([tone, name, value]) => html("li", { class: tone }, name, value && html("b", {}, value))),
  );

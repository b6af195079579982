// Latency and outcomes over time. Pointing at a slice, or walking with the arrow keys, shows its figures.

import { empty, find, html, say, show } from "./dom.js";
import { clock, count, duration } from "./format.js";
import { box, legend, path, plot, roundAxis } from "./plot.js";
import { OUTCOMES } from "./words.js";

const LATENCIES = { median_s: ["median", "Median"], p99_s: ["tail", "99th percentile"] };
const TIME_STEPS_S = [15, 60, 900, 21_600];
const BAR = 0.72;

export const total = (numbers) => numbers.reduce((sum, number) => sum + number, 0);

export const countOf = (overview, wanted) =>
  total(overview.counts.filter(({ outcome }) => outcome === wanted).map((found) => found.count));

function latency(overview, slice) {
  const { slices } = overview;
  const { top, ticks } = roundAxis(Math.max(0.01, ...slices.map((one) => one.p99_s ?? 0)), 4, duration);
  const marks = Object.entries(LATENCIES).map(([field, [tone]]) => {
    const strokes = [[]];
    slices.forEach((one, number) => {
      if (one[field] == null) strokes.push([]); // a gap, since no calls is not no latency
      else strokes.at(-1).push([(number + 0.5) / slices.length, one[field] / top]);
    });
    const lone = strokes.filter((stroke) => stroke.length === 1);
    return [path(`curve ${tone}`, strokes.filter((stroke) => stroke.length > 1)), path(`curve lone ${tone}`, lone)];
  });
  const entries = Object.entries(LATENCIES).map(([field, names]) => [...names, duration((slice ?? overview)[field])]);
  return { about: "Median and 99th percentile latency over time", ticks, marks: marks.reverse(), entries };
}

function outcomes(overview, slice) {
  const { slices } = overview;
  const { top, ticks } = roundAxis(Math.max(4, ...slices.map((one) => total(Object.values(one.outcomes)))), 4, count);
  const marks = slices.map((one, number) => {
    let base = 0;
    return Object.keys(OUTCOMES).map((outcome) => {
      const height = (one.outcomes[outcome] ?? 0) / top;
      const left = (number + (1 - BAR) / 2) / slices.length;
      base += height;
      return height > 0 && box(`solid ${outcome}`, left, base - height, BAR / slices.length, height);
    });
  });
  const counted = (outcome) => (slice ? (slice.outcomes[outcome] ?? 0) : countOf(overview, outcome));
  const entries = Object.entries(OUTCOMES).map(([outcome, name]) => [outcome, name, count(counted(outcome))]);
  return { about: "Verifications over time, by outcome", ticks, marks, entries };
}

/** Round times, so that the labels move along with their data. */
function timeTicks({ slices, slice_s, window_s }) {
  const step_s = TIME_STEPS_S.find((size) => window_s / size <= 5);
  const first_s = Date.parse(slices[0].start) / 1000;
  const ticks = [];
  for (let at = Math.ceil(first_s / step_s) * step_s; at < first_s + window_s; at += step_s) {
    const position = (at - first_s + slice_s / 2) / window_s;
    if (position > 0.08 && position < 0.92) ticks.push([position, clock(1000 * at, step_s < 60 ? "medium" : "short")]);
  }
  return ticks;
}

const CHARTS = [
  [find("#latency"), latency],
  [find("#outcomes"), outcomes],
];
let latest;
let pointed = null;

export function showTimelines(overview) {
  latest = overview;
  const { slices, slice_s } = overview;
  const slice = slices[pointed];
  const width = 1 / slices.length;
  say(find("#slice"), `Verifications in each ${slice_s < 60 ? `${slice_s} s` : `${slice_s / 60} min`}`);
  for (const [host, chart] of CHARTS) {
    if (!overview.counts.length) {
      show(host, empty("No verifications in this time"));
      continue;
    }
    const { about, ticks, marks, entries } = chart(overview, slice);
    const cursor = slice && box("cursor", pointed * width, 0, width, 1);
    const key = legend(entries);
    if (slice) key.append(html("li", { class: "when" }, clock(slice.start)));
    show(host, plot({ about, x: timeTicks(overview), y: ticks }, cursor, marks), key);
  }
}

function point(number) {
  const within = number === null ? null : Math.max(0, Math.min(latest.slices.length - 1, number));
  if (within === pointed) return;
  pointed = within;
  showTimelines(latest);
}

for (const [host] of CHARTS) {
  host.tabIndex = 0;
  host.addEventListener("pointermove", ({ clientX }) => {
    const area = host.querySelector("svg")?.getBoundingClientRect();
    if (area) point(Math.floor(((clientX - area.left) / area.width) * latest.slices.length));
  });
  host.addEventListener("keydown", ({ key }) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (step) point((pointed ?? latest.slices.length) + step);
  });
  for (const name of ["pointerleave", "blur"]) host.addEventListener(name, () => point(null));
}

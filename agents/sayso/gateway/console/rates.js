// Each engine's reading: the measured error rates, the guard, and enrolments that may be one person.

import { empty, figure, find, html, pill, show, svg } from "./dom.js";
import { counted, moment, percent, score } from "./format.js";
import { dot, label, line } from "./plot.js";

const DECADES = 5; // the axis runs from 0.001% to 100%
const TICKS = { "≤ 0.001%": 1e-5, "0.1%": 1e-3, "1%": 1e-2, "10%": 1e-1, "100%": 1 };
const METHODS = {
  same_phrase: ["False accepts, same phrase", "The real rate: calls tried on others with their phrase."],
  voice_only: ["False accepts, voice only", "A different figure, for speakers with no phrase label."],
  feedback: ["False accepts, by feedback", "Attempts marked fraudulent that got in."],
};
const NO_TRIALS = "No trials yet";

const position = (rate) => Math.max(0, 1 + Math.log10(rate) / DECADES);

function standing({ low, high }, target) {
  if (low > target) return ["reject", "Above target"];
  return high <= target ? ["accept", "Within target"] : ["busy", "Too early to tell"];
}

function interval(rate, tone, target) {
  const decades = Array.from({ length: DECADES + 1 }, (_, number) => number / DECADES);
  return svg(
    "svg",
    { class: `interval ${tone}`, "aria-hidden": true },
    decades.map((at) => line("grid", at, 0, at, 1)),
    rate && line("span", position(rate.low), 0.5, position(rate.high), 0.5),
    target != null && line("target", position(target), 0, position(target), 1),
    rate && dot("solid", position(rate.value), 0.5, 5),
  );
}

function row(name, [title, meaning], rate, target) {
  const [tone, verdict] = rate && name === "same_phrase" ? standing(rate, target) : ["unavailable"];
  const measured = rate && [
    html("b", {}, percent(rate.value)),
    html("small", {}, `${percent(rate.low)} to ${percent(rate.high)}`),
    html("small", {}, counted(rate.trials, "trial")),
  ];
  return html(
    "div",
    { class: "rate", "data-rate": name },
    html("div", {}, html("h3", {}, title, verdict && pill(tone, verdict)), html("small", {}, meaning)),
    interval(rate, tone, target),
    html("div", { class: "measured" }, measured ?? html("span", { class: "muted" }, NO_TRIALS)),
  );
}

function rates({ far, frr, target }) {
  const ticks = Object.entries(TICKS).map(([text, rate]) => label(text, position(rate), 0, { dy: -2 }));
  const mark = label(`Target ${percent(target)}`, position(target), 0, { dy: -5, class: "strong" });
  const scale = (...labels) => html("div", { class: "rate scale" }, svg("svg", { "aria-hidden": true }, labels));
  return [
    scale(mark),
    Object.entries(METHODS).map(([name, words]) => row(name, words, far[name], name === "voice_only" ? null : target)),
    row("frr", ["False rejects, by feedback", "Attempts marked genuine that were refused."], frr),
    scale(ticks),
  ];
}

function guard({ threshold, tightening, at }) {
  const story = tightening
    ? "False accepts were clearly above the target, so the threshold is raised."
    : "The calibrated threshold is in force.";
  return [
    html(
      "dl",
      { class: "facts" },
      figure("Threshold", score(threshold)),
      figure("Calibrated", score(threshold - tightening)),
      figure("Tightening", tightening ? pill("retry", `+${score(tightening)}`) : "None"),
    ),
    html("p", { class: "hint" }, `${story} Last measured ${moment(1000 * at)}.`),
  ];
}

function twins({ twins: pairs }) {
  if (!pairs.length) return empty("No two enrolments have sounded alike");
  const items = pairs.map(({ speakers: [one, other], accepted, trials, left_out }) => {
    const evidence = `Matched in ${accepted} of ${counted(trials, "trial")}${left_out ? "; left out of the rate" : ""}`;
    const and = html("span", { class: "muted" }, " and ");
    return html("li", {}, html("bdi", {}, one), and, html("bdi", {}, other), html("small", {}, evidence));
  });
  return html("ul", { class: "pairs" }, items);
}

export function farFigure(readings) {
  const reading = readings.find(({ engine }) => engine === "default");
  const rate = reading?.far.same_phrase;
  const note = rate && `At most ${percent(rate.high)}; target ${percent(reading.target)}`;
  return figure("False-accept rate", rate ? percent(rate.value) : html("span", { class: "muted" }, NO_TRIALS), note);
}

export function showReadings(readings) {
  for (const [selector, draw] of Object.entries({ "#rates": rates, "#guard": guard, "#twins": twins })) {
    const named = (reading) => readings.length > 1 && html("h3", { class: "engine" }, `Engine ${reading.engine}`);
    const parts = readings.map((reading) => [named(reading), draw(reading)]);
    show(find(selector), parts.length ? parts : empty("Nothing has been measured yet"));
  }
}

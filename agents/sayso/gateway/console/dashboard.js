// The dashboard: it polls the gateway, and hands each part its share of the answer.

import { report, request } from "./api.js";
import { forgetAttempts, refreshAttempts } from "./attempts.js";
import { empty, figure, find, html, say, show, svg } from "./dom.js";
import { clock, count, duration, share } from "./format.js";
import { box } from "./plot.js";
import { poll } from "./poll.js";
import { farFigure, showReadings } from "./rates.js";
import { countOf, showTimelines, total } from "./timelines.js";
import { reasonText } from "./words.js";

const STAGES = { vad: "Endpointing", features: "Features", scoring: "Scoring", decision: "Decision" };
const FULL_LAG = 20; // so that one waiting message does not fill its bar

const panels = find("#panels");
const notice = find("#dashboard-notice");
const pulse = find("#pulse");
let freshAt = null;

function figures(overview) {
  const all = total(overview.counts.map((found) => found.count));
  const accepted = countOf(overview, "accept");
  const [more, basis] = overview.partial ? ["+", `; the figures are of the newest ${count(all)}`] : ["", ""];
  return [
    figure("Live calls", count(overview.live_calls), "Being heard or scored"),
    figure("Verifications", count(all) + more, all > 0 && `${share(accepted / all)} accepted${basis}`),
    figure("Median latency", duration(overview.median_s), all > 0 && `99% within ${duration(overview.p99_s)}`),
    farFigure(overview.readings),
  ];
}

/** Each entry is [tone, name, number]. */
function bars(entries, least) {
  const most = Math.max(least, ...entries.map(([, , number]) => number));
  const items = entries.map(([tone, name, number]) => {
    const bar = svg("svg", { "aria-hidden": true }, box(`solid ${tone}`, 0, 0, number / most, 1));
    return html("li", {}, html("span", {}, name), html("b", {}, count(number)), bar);
  });
  return html("ul", { class: "bars" }, items);
}

function draw(overview) {
  const lag = Object.entries(overview.lag).map(([stage, waiting]) => ["median", STAGES[stage] ?? stage, waiting]);
  const refused = overview.counts.filter(({ reason }) => reason);
  const reasons = refused.map((found) => [found.outcome, reasonText(found.reason), found.count]);
  show(find("#figures"), figures(overview));
  show(find("#lag"), lag.length ? bars(lag, FULL_LAG) : empty("The gateway has no figure yet"));
  show(find("#reasons"), reasons.length ? bars(reasons, 1) : empty("Nobody was refused in this time"));
  showTimelines(overview);
  showReadings(overview.readings);
}

function beat(tone, text) {
  pulse.className = `pill ${tone}`;
  say(pulse, text);
}

async function refresh(signal) {
  try {
    const query = { window_s: find("#window :checked").value };
    const [overview] = await Promise.all([request("overview", { query }), refreshAttempts()]);
    if (signal.aborted) return;
    draw(overview);
    freshAt = Date.now();
    panels.hidden = false;
    panels.classList.remove("stale");
    say(notice, "");
    beat("accept", "Live");
  } catch (error) {
    if (signal.aborted) return;
    panels.classList.add("stale");
    beat("reject", freshAt ? `Last updated ${clock(freshAt)}` : "No data");
    report(error, notice);
  }
}

export function enter(signal) {
  beat("unavailable", "Loading");
  const hurry = poll(() => refresh(signal), signal);
  find("#window").addEventListener("change", hurry, { signal });
}

/** What one key could see is not left for the next. */
export function forget() {
  freshAt = null;
  panels.hidden = true;
  say(notice, "");
  for (const selector of ["#twins", "#figures"]) show(find(selector));
  forgetAttempts();
}

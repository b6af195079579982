// The list of attempts, and marking one genuine or fraudulent.

import { report, request } from "./api.js";
import { find, html, pill, say, show } from "./dom.js";
import { moment, score } from "./format.js";
import { describe } from "./words.js";

const PAGE = 8;
const MARKS = { Genuine: true, Fraudulent: false };

const body = find("#attempts tbody");
const notice = find("#attempts .notice");
const search = find("#attempts form");
const [newer, older] = [find("#newer"), find("#older")];

let speaker = "";
let cursors = []; // one for each page that has been left behind
let page = { items: [], next: null };
let pointing = false;
let asked = 0;

function markButtons(attempt) {
  const buttons = Object.entries(MARKS).map(([name, genuine]) => {
    const tone = genuine ? "accept" : "reject";
    const button = html("button", { class: tone, "aria-pressed": attempt.genuine === genuine }, name);
    button.addEventListener("click", async () => {
      say(notice, "");
      try {
        await request(`attempts/${attempt.id}/feedback`, { method: "PUT", body: { genuine } });
        for (const other of buttons) other.ariaPressed = other === button;
      } catch (error) {
        report(error, notice);
      }
    });
    return button;
  });
  return html("div", { class: "marks" }, buttons);
}

function row(attempt) {
  const { answer, purpose } = attempt;
  const { tone, title, why } = describe(purpose, answer);
  const who = attempt.speaker || answer?.speaker || "–";
  return html(
    "tr",
    {},
    html("td", { class: "time" }, moment(attempt.opened_at)),
    html("td", { class: "speaker", title: who }, html("bdi", {}, who)),
    html("td", { class: "outcome" }, pill(tone, title)),
    html("td", { class: "why" }, why),
    html("td", { class: "number" }, answer?.score == null ? "" : score(answer.score)),
    html("td", { class: "marking" }, answer?.type === "decision" && markButtons(attempt)),
  );
}

function draw() {
  show(body, page.items.map(row));
  find("#attempts table").hidden = !page.items.length;
  const nothing = speaker ? "This speaker has made no attempts" : "No attempts yet. Make one on the Microphone page.";
  say(find("#attempts .empty"), page.items.length ? "" : nothing);
  newer.disabled = !cursors.length;
  older.disabled = !page.next;
}

/** Rows must not move under somebody who is about to mark one. */
const held = () => pointing || body.querySelector(":focus-visible") !== null;

export async function refreshAttempts({ force = false } = {}) {
  const mine = ++asked;
  const found = await request("attempts", { query: { speaker, after: cursors.at(-1), limit: PAGE } });
  if (mine !== asked) return;
  const holding = held() && !force;
  say(find("#held"), holding ? "Held still while you are in the list" : "");
  if (holding || (!force && JSON.stringify(found) === JSON.stringify(page) && page.items.length)) return;
  page = found;
  draw();
}

export function forgetAttempts() {
  asked++;
  [speaker, cursors, page] = ["", [], { items: [], next: null }];
  search.reset();
  say(notice, "");
  draw();
}

function turn(to) {
  cursors = to;
  say(notice, "");
  refreshAttempts({ force: true }).catch((error) => report(error, notice));
}

function searched() {
  // Only what an id can hold; pasted text often brings more.
  speaker = search.elements.speaker.value.replace(/(?! )[\p{C}\p{Z}]/gu, "").trim();
  turn([]);
}

search.addEventListener("submit", (event) => event.preventDefault());
search.addEventListener("input", searched);
newer.addEventListener("click", () => turn(cursors.slice(0, -1)));
older.addEventListener("click", () => page.next !== cursors.at(-1) && turn([...cursors, page.next]));
body.addEventListener("pointerenter", () => (pointing = true));
body.addEventListener("pointerleave", () => (pointing = false));

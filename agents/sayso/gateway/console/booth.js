// The microphone page: enrolling take by take, and verifying.

import { report } from "./api.js";
import { figure, find, html, say, show } from "./dom.js";
import { counted, score } from "./format.js";
import { speak } from "./stream.js";
import { drawAlignment, Waveform } from "./traces.js";
import { describe } from "./words.js";

const LEAST_TAKES = 3;
const ADVICE = {
  enrol: "Say the same phrase in each take. About four words work much better than one.",
  verify: "Say the phrase that this speaker enrolled with.",
};
const STEPS = {
  ready: ["unavailable", "Ready", "A recording ends by itself when you stop speaking"],
  opening: ["busy", "Opening the microphone", "Allow it, if the browser asks"],
  listening: ["busy", "Listening", "Say the phrase now"],
  speech_start: ["busy", "Hearing speech", "Stop speaking when the phrase is over"],
  speech_end: ["busy", "Deciding", "The phrase has ended"],
};

const form = find("#microphone form");
const fields = form.elements;
const notice = find("#microphone-notice");
let enrolment; // takes with one call id go together
let recording = null;

function newEnrolment() {
  const digits = Array.from(crypto.getRandomValues(new Uint32Array(2)), (number) => number.toString(16));
  enrolment = { call_id: `console-${digits.join("")}`, needed: LEAST_TAKES };
}

function claim() {
  const [purpose, speaker] = [fields.purpose.value, fields.speaker.value.trim()];
  if (purpose === "verify") return { purpose, speaker, explain: true };
  const [consent, phrase] = [fields.consent, fields.phrase].map((field) => field.value.trim() || null);
  return { purpose, speaker, consent, phrase, call_id: enrolment.call_id, replace: fields.replace.checked };
}

function drawForm() {
  const purpose = fields.purpose.value;
  const kept = LEAST_TAKES - enrolment.needed;
  const steps = Array.from({ length: LEAST_TAKES }, (_, number) => html("i", { class: number < kept ? "kept" : "" }));
  show(find("#takes"), steps, html("span", {}, `${counted(enrolment.needed, "take")} still needed`));
  find("#enrolling").hidden = purpose !== "enrol";
  find("#aligned").hidden = purpose !== "verify";
  find("#setup").disabled = recording !== null;
  find("#record").classList.toggle("recording", recording !== null);
  say(find("#record"), recording ? "Stop" : purpose === "enrol" ? `Record take ${kept + 1}` : "Record and verify");
  say(find("#advice"), ADVICE[purpose]);
}

function announce(tone, title, why, facts) {
  find("#verdict").className = `card verdict ${tone}`;
  show(find("#verdict"), html("div", {}, html("h2", {}, title), html("p", {}, why)), facts);
}

function clear(step) {
  say(notice, "");
  announce(...STEPS[step]);
  show(find("#waveform"), new Waveform().draw());
  show(find("#alignment"), drawAlignment());
}

function conclude({ purpose, speaker }, { answer, alignment }) {
  const { tone, title, why } = describe(purpose, answer);
  const facts = [figure("Speaker", html("bdi", {}, speaker))];
  if (answer.score != null) {
    facts.push(figure("Score", score(answer.score)), figure("Threshold", score(answer.threshold)));
  }
  const next = answer.reason === "already_enrolled" ? ". To enrol again, tick “Replace an earlier enrolment”." : "";
  announce(tone, title, why + next, html("dl", { class: "facts" }, facts));
  show(find("#alignment"), drawAlignment(alignment));
  if (answer.reason === "more_takes") enrolment.needed = answer.takes_needed;
  if (answer.enrolled) {
    newEnrolment();
    fields.replace.checked = false; // each replacement must be asked for
    fields.purpose.value = "verify";
  }
}

async function record() {
  const claimed = claim();
  const waveform = new Waveform();
  const redraw = () => show(find("#waveform"), waveform.draw());
  recording = { stop: new AbortController(), hangUp: new AbortController() };
  drawForm();
  find("#record").focus(); // a field that had the focus is now disabled
  clear("opening");
  try {
    const decision = await speak(claimed, {
      stop: recording.stop.signal,
      hangUp: recording.hangUp.signal,
      onAudio(block, rate) {
        waveform.add(block, rate);
        redraw();
      },
      onEvent({ event, at_s }) {
        if (event === "speech_start") waveform.start_s = at_s;
        if (event === "speech_end") waveform.end_s = at_s;
        if (event in STEPS) announce(...STEPS[event]);
      },
    });
    if (!decision) return clear("ready");
    // The first start that is told may be a click, which the endpointer later drops.
    waveform.start_s = decision.answer.speech_start_s ?? waveform.start_s;
    redraw();
    conclude(claimed, decision);
  } catch (error) {
    clear("ready");
    report(error, notice);
  } finally {
    recording = null;
    drawForm();
  }
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  if (recording) recording.stop.abort();
  else record();
});

form.addEventListener("input", ({ target }) => {
  if (target === fields.speaker) newEnrolment();
  drawForm();
});

export function enter(signal) {
  signal.addEventListener("abort", () => recording?.hangUp.abort());
}

export function forget() {
  form.reset();
  newEnrolment();
  drawForm();
  clear("ready");
}

forget();

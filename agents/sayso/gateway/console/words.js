// The API's outcomes and reasons in plain words.

import { counted } from "./format.js";

export const OUTCOMES = { accept: "Accepted", retry: "Retry", reject: "Rejected", unavailable: "Unavailable" };

/** Each reason's outcome, since an enrolment's answer names none, and what it means. */
export const REASONS = {
  inconclusive: ["retry", "Not enough evidence either way"],
  no_speech: ["retry", "No speech was heard"],
  too_short: ["retry", "Too little speech"],
  too_long: ["retry", "The phrase was too long"],
  too_noisy: ["retry", "Too much noise"],
  clipped: ["retry", "Too loud, and distorted"],
  more_takes: ["retry", "More takes are needed"],
  unknown: ["reject", "Nobody enrolled sounds like this"],
  voice_mismatch: ["reject", "The voice does not match"],
  wrong_phrase: ["reject", "Not the same phrase"],
  replay: ["reject", "A recording that was heard before"],
  watchlist: ["reject", "The voice is on the watchlist"],
  factor_failed: ["reject", "Another factor failed"],
  factor_missing: ["unavailable", "A required factor was not given"],
  not_enrolled: ["unavailable", "This speaker is not enrolled"],
  already_enrolled: ["unavailable", "This speaker is already enrolled"],
  opted_out: ["unavailable", "This speaker has opted out"],
  expired: ["unavailable", "The enrolment has expired"],
  locked: ["unavailable", "Locked, with no tries left"],
  hung_up: ["unavailable", "The caller hung up"],
  engine_mismatch: ["unavailable", "Enrolled with another engine or model"],
  timeout: ["unavailable", "No decision came in time"],
  error: ["unavailable", "The service had a fault"],
};

const SUCCESSES = {
  verify: ["Accepted", "The voice and the phrase match"],
  identify: ["Identified", "Found among the enrolled speakers"],
  enrol: ["Enrolled", "The template was stored"],
  watch: ["Listed", "The voice was put on the watchlist"],
};

export const reasonText = (reason) => REASONS[reason]?.[1] ?? reason;

/** Any answer as a `tone` to colour it by, a `title`, and `why`. An open attempt has no answer yet. */
export function describe(purpose, answer) {
  if (!answer) return { tone: "busy", title: "Live", why: "Listening, or scoring" };
  if (!answer.reason) {
    const [title, why] = SUCCESSES[purpose === "take" ? "enrol" : purpose];
    return { tone: "accept", title, why };
  }
  const tone = answer.outcome ?? REASONS[answer.reason]?.[0] ?? "unavailable";
  if (answer.type !== "enrolment") return { tone, title: OUTCOMES[tone], why: reasonText(answer.reason) };
  const faults = answer.problems.map(({ take, reason }) => `Take ${take}: ${reasonText(reason).toLowerCase()}`);
  if (answer.reason !== "more_takes") {
    return { tone, title: "Not enrolled", why: faults.join(". ") || reasonText(answer.reason) };
  }
  if (faults.length) return { tone, title: "Say it again", why: faults.join(". ") };
  return { tone: "busy", title: "Take kept", why: `${counted(answer.takes_needed, "more take")} needed` };
}

// Numbers and times as text. A figure that is absent is a dash, never a zero.

const ABSENT = "–";

const formatter = (options) => {
  const format = new Intl.NumberFormat("en", options);
  return (value) => (value == null ? ABSENT : format.format(value).replace("-", "−"));
};

export const count = formatter({});
export const percent = formatter({ style: "percent", maximumSignificantDigits: 2 });
export const share = formatter({ style: "percent", maximumFractionDigits: 1 });
export const score = formatter({ minimumFractionDigits: 1, maximumFractionDigits: 1 });
const threeDigits = formatter({ maximumSignificantDigits: 3 });

export const seconds = (value) => `${threeDigits(value)} s`;

export function duration(value) {
  if (value == null) return ABSENT;
  return value < 1 ? `${count(Math.round(value * 1000))} ms` : seconds(value);
}

export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export const clock = (when, timeStyle = "medium") => new Date(when).toLocaleTimeString("en-GB", { timeStyle });

/** The time alone for today, and the day too for any other. */
export function moment(when) {
  const date = new Date(when);
  if (date.toDateString() === new Date().toDateString()) return clock(when);
  return `${date.toLocaleDateString("en-GB", { day: "numeric", month: "short" })} ${clock(when, "short")}`;
}

// Pictures of one try: its waveform with the endpoints, and its alignment with the template.

import { empty } from "./dom.js";
import { seconds } from "./format.js";
import { box, label, legend, line, path, plot, roundAxis } from "./plot.js";

const PEAKS_A_BLOCK = 4;
const LEAST_SHOWN_S = 4;
const QUIETEST = 1500; // so that the hiss of a silent room is not drawn at full height

/** The outline of a recording, and the endpoints that the gateway found in it. */
export class Waveform {
  peaks = []; // each [time, level]
  length_s = 0;
  start_s = null;
  end_s = null;

  add(block, rate) {
    const size = Math.ceil(block.length / PEAKS_A_BLOCK);
    for (let at = 0; at < block.length; at += size) {
      const level = block.subarray(at, at + size).reduce((most, sample) => Math.max(most, Math.abs(sample)), 0);
      this.peaks.push([this.length_s + (at + size / 2) / rate, level]);
    }
    this.length_s += block.length / rate;
  }

  draw() {
    if (!this.peaks.length) return empty("What the microphone hears is drawn here");
    const { top, ticks } = roundAxis(Math.max(LEAST_SHOWN_S, this.length_s), 6, seconds);
    const loudest = Math.max(QUIETEST, ...this.peaks.map(([, level]) => level));
    const outline = (kind, peaks) => {
      const edge = (sign) => peaks.map(([at, level]) => [at / top, 0.5 + sign * (0.003 + (0.42 * level) / loudest)]);
      return peaks.length > 0 && path(kind, [[...edge(1), ...edge(-1).reverse()]]);
    };
    const endpoint = (name, at, side) =>
      at !== null && [
        line("endpoint", at / top, 0, at / top, 1),
        label(`${name} ${at.toFixed(2)} s`, at / top, 1, { class: "strong", dy: 12, ...side }),
      ];
    const [start, end] = [this.start_s ?? this.length_s, this.end_s ?? this.length_s];
    return plot(
      { about: "The recording's waveform, and where its speech starts and ends", x: ticks },
      box("speech", start / top, 0, Math.max(0, end - start) / top, 1),
      outline("solid unavailable", this.peaks),
      outline("solid median", this.peaks.filter(([at]) => at >= start && at <= end)),
      endpoint("Start", this.start_s, { dx: 6 }),
      endpoint("End", this.end_s, { dx: -6, y: "100%", dy: -5, "text-anchor": "end" }),
    );
  }
}

/** Each step is [seconds into the call's speech, seconds into the template]. */
export function drawAlignment(steps) {
  if (!steps?.length) return empty("Drawn once a call has been compared with a template");
  const [x, y] = steps.at(-1).map((last) => roundAxis(Math.max(last, 0.1), 6, seconds));
  const points = steps.map(([call, template]) => [call / x.top, template / y.top]);
  return [
    plot(
      { about: "Time in the template against time in the call", x: x.ticks, y: y.ticks },
      line("target", ...points[0], ...points.at(-1)),
      path("curve median", [points]),
    ),
    legend([
      ["median", "The call (across) against the template (up)"],
      ["unavailable", "An even pace"],
    ]),
  ];
}

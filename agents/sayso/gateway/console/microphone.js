// The microphone, as raw as the browser will give it: its clean-up changes a voice.

import { Failure } from "./api.js";

const RAW = { channelCount: 1, echoCancellation: false, noiseSuppression: false, autoGainControl: false };
const FAULTS = {
  NotAllowedError: "The browser is not allowed to use the microphone. Allow it for this site, and try again.",
  NotFoundError: "No microphone was found.",
  NotReadableError: "The microphone cannot be read. Another program may be using it.",
};

/** Gives `hear` one Int16Array after another, until `close`. */
export async function openMicrophone(hear) {
  if (!isSecureContext) throw new Failure("A browser gives its microphone only to HTTPS pages and to localhost.");
  const context = new AudioContext();
  let stream;
  const close = () => {
    for (const track of stream?.getTracks() ?? []) track.stop();
    context.close();
  };
  try {
    await context.audioWorklet.addModule(new URL("capture.js", import.meta.url));
    const options = { numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit" };
    const capture = new AudioWorkletNode(context, "capture", options);
    stream = await navigator.mediaDevices.getUserMedia({ audio: RAW });
    capture.port.onmessage = ({ data }) => stream.active && hear(data);
    context.createMediaStreamSource(stream).connect(capture);
  } catch (error) {
    close();
    throw new Failure(FAULTS[error.name] ?? `The microphone cannot be used: ${error.message}`);
  }
  return { rate: context.sampleRate, close };
}

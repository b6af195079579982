// One try through the microphone. The gateway's endpointer ends it, as it does a telephone call's.

import { address, Failure, key, refusal, UNREACHABLE } from "./api.js";
import { openMicrophone } from "./microphone.js";

/** Resolves to the `decision` event, or to null if `hangUp` aborts first. `stop` asks for a decision now.
 *  `onAudio` gets each block and its rate, and `onEvent` the events before the decision. */
export async function speak(claim, { onAudio, onEvent, stop, hangUp }) {
  const unsent = [];
  let socket;
  const flush = () => {
    while (socket?.readyState === WebSocket.OPEN && unsent.length) socket.send(unsent.shift());
  };
  // The microphone comes first: asking for it may take longer than the gateway waits.
  const microphone = await openMicrophone((block) => {
    if (stop.aborted) return;
    unsent.push(block);
    flush();
    onAudio(block, microphone.rate);
  });
  try {
    if (hangUp.aborted || stop.aborted) return null;
    const url = address("stream");
    url.protocol = url.protocol.replace("http", "ws");
    socket = new WebSocket(url);
    unsent.unshift(JSON.stringify({ ...claim, key: key(), tries: 1, encoding: "pcm16", rate: microphone.rate }));
    socket.onopen = flush;
    stop.onabort = () => {
      unsent.push(JSON.stringify({ event: "stop" }));
      flush();
    };
    return await new Promise((resolve, reject) => {
      hangUp.onabort = () => resolve(null);
      socket.onclose = () => reject(new Failure(UNREACHABLE));
      socket.onmessage = ({ data }) => {
        const event = JSON.parse(data);
        if (event.event === "decision") resolve(event);
        else if (event.event === "error") reject(refusal(event.problem));
        else onEvent(event);
      };
    });
  } finally {
    microphone.close();
    socket?.close();
  }
}

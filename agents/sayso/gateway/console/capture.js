// On the audio thread: gathers the microphone's samples into 16-bit blocks of 50 ms.

const BLOCK = Math.round(sampleRate / 20);

class Capture extends AudioWorkletProcessor {
  block = new Int16Array(BLOCK);
  filled = 0;

  process([[samples = []]]) {
    for (const sample of samples) {
      this.block[this.filled++] = Math.max(-32768, Math.min(32767, Math.round(sample * 32768)));
      if (this.filled === BLOCK) {
        this.port.postMessage(this.block);
        this.filled = 0;
      }
    }
    return true;
  }
}

registerProcessor("capture", Capture);

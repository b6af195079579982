"""Make the demo's synthetic clips: `python -m sayso.training.demo_clips FOLDER`.

It needs `piper-tts` and the `byo` extra.
"""

import sys
from pathlib import Path

import numpy as np
import soundfile as sf
import soxr
from huggingface_hub import hf_hub_download
from piper import PiperVoice, SynthesisConfig

from sayso.audio.clock import RATE, to_samples

_PHRASE = "My voice opens the green garden gate."
_OWNER = "en_US/ljspeech/medium/en_US-ljspeech-medium"
_CLIPS = {
    "take-1": (_OWNER, _PHRASE, 1.0),
    "take-2": (_OWNER, _PHRASE, 1.1),
    "take-3": (_OWNER, _PHRASE, 0.95),
    "same-voice": (_OWNER, _PHRASE, 1.05),
    "wrong-phrase": (_OWNER, "Please send the money to my brother.", 1.0),
    "other-voice": ("en_GB/cori/high/en_GB-cori-high", _PHRASE, 1.0),
    "third-voice": ("en_US/john/medium/en_US-john-medium", _PHRASE, 1.0),
}


def main(folder: Path) -> None:
    rng = np.random.default_rng(0)
    spoken = {"silence": np.zeros(RATE)}
    for name, (voice, text, length) in _CLIPS.items():
        model, _ = (hf_hub_download("rhasspy/piper-voices", f"en/{voice}.onnx{end}") for end in ("", ".json"))
        (sentence,) = PiperVoice.load(model).synthesize(text, SynthesisConfig(length_scale=length))
        spoken[name] = soxr.resample(sentence.audio_float_array, sentence.sample_rate, RATE) / 2
    for name, speech in spoken.items():
        call = np.pad(speech, (to_samples(0.4), to_samples(0.6)))
        sf.write(folder / f"{name}.wav", call + rng.normal(0, 0.001, len(call)), RATE, "ULAW")


if __name__ == "__main__":
    main(Path(sys.argv[1]))

"""Audio for the tests: the demo's synthetic clips, made sounds, and the shared corpus if it is there."""

import io
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import soundfile as sf

from sayso.audio.clock import RATE
from sayso.audio.files import read_audio
from sayso.cli.demo import CLIPS

SHARED = Path(__file__).resolve().parents[2] / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the speech corpus is not in ../shared")

TAKES = [CLIPS / f"take-{number}.wav" for number in (1, 2, 3)]
GENUINE, IMPOSTOR, WRONG_PHRASE, SILENCE = (
    CLIPS / f"{name}.wav" for name in ("same-voice", "other-voice", "wrong-phrase", "silence")
)
pcm = cache(read_audio)


def int16(samples):
    return np.rint(samples).clip(-32768, 32767).astype(np.int16)


def hiss(seconds, level=30, seed=0):
    return int16(np.random.default_rng(seed).normal(0, level, round(seconds * RATE)))


def tone(seconds, *pitches):
    return int16(4000 * np.sin(2 * np.pi * np.outer(np.arange(round(seconds * RATE)) / RATE, pitches)).sum(1))


def file_bytes(samples, rate=RATE, container="WAV", subtype=None):
    packed = io.BytesIO()
    sf.write(packed, samples, rate, subtype, format=container)
    return packed.getvalue()


def run_tool(name, *arguments):
    command = [sys.executable, SHARED / "tools" / name, *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout

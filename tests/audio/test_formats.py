"""The same call, saved every way that a call centre saves one."""

import os
import struct
import subprocess
import sys
import threading
from functools import partial

import numpy as np
import pytest
import soundfile as sf

from sayso.audio.files import read_audio
from sayso.audio.pcm import to_pcm
from sayso.schemas.errors import BadInputError
from tests.audio.made import by_ffmpeg, by_sndfile, patched, wav_claiming
from tests.material import GENUINE, IMPOSTOR, SHARED, needs_shared, pcm

CALL = pcm(GENUINE)
sndfile, ffmpeg = partial(by_sndfile, CALL), partial(by_ffmpeg, CALL)


def with_odd_chunks():
    plain, odd = sndfile("WAV"), b"note" + struct.pack("<I", 5) + b"hello\0"
    content = plain.replace(b"data", odd + b"data", 1) + odd
    return patched(content, b"RIFF", 4, "<I", len(content) - 8)


LOSSLESS = {
    **{f"WAV {kind}": partial(sndfile, "WAV", kind) for kind in ("PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE")},
    **{container: partial(sndfile, container) for container in ("WAVEX", "RF64", "FLAC", "AU", "NIST", "AIFF")},
    **{f"RIFX {kind}": partial(sndfile, "WAV", kind, endian="BIG") for kind in ("PCM_16", "PCM_24", "ULAW")},
    **{f"WAV of length {size:#x}": partial(wav_claiming, CALL, size) for size in (0, 0x7FFFF000, 0xFFFFFFFF)},
    **{f"piped {name}": partial(ffmpeg, name, "pcm_s16le", piped=True) for name in ("wav", "matroska")},
    "piped RF64": partial(ffmpeg, "wav", "pcm_s16le", piped=True, rf64="always"),
    "piped FLAC": partial(ffmpeg, "flac", "flac", piped=True),
    "piped AU": partial(ffmpeg, "au", "pcm_s16be", piped=True),
    "WAV with odd chunks": with_odd_chunks,
    "M4A ALAC": partial(ffmpeg, "ipod", "alac"),
    "Ogg FLAC": partial(ffmpeg, "ogg", "flac"),
}
CLOSE = {
    **{f"{rate} Hz": partial(sndfile, "WAV", "PCM_16", rate) for rate in (11025, 16000, 22050, 44100, 48000, 96000)},
    "WAV A-law": partial(sndfile, "WAV", "ALAW"),
    "WAV G.722": partial(ffmpeg, "wav", "g722", 16000),
    "Vorbis": partial(sndfile, "OGG", "VORBIS", 44100),
    "Opus": partial(sndfile, "OGG", "OPUS", 48000),
    "MP3": partial(sndfile, "MP3", None, 44100),
    "WebM": partial(ffmpeg, "webm", "libopus", 48000, piped=True),
    "M4A": partial(ffmpeg, "ipod", "aac", 44100),
    "fragmented MP4": partial(ffmpeg, "mp4", "aac", 16000, piped=True, movflags="frag_keyframe+empty_moov"),
    "AAC": partial(ffmpeg, "adts", "aac", 16000),
}
COARSE = {
    **{kind: partial(sndfile, "WAV", kind) for kind in ("PCM_U8", "GSM610", "IMA_ADPCM", "MS_ADPCM", "G721_32")},
    "piped Matroska, 8-bit": partial(ffmpeg, "matroska", "pcm_u8", piped=True),
}


@pytest.mark.parametrize("name", LOSSLESS)
def test_a_lossless_format_gives_the_same_samples(name):
    assert np.array_equal(read_audio(LOSSLESS[name]()), CALL)


@pytest.mark.parametrize(("name", "within"), [*((name, 1.5) for name in CLOSE), *((name, 5) for name in COARSE)])
def test_a_lossy_format_gives_nearly_the_same_score(judge, name, within):
    verdict = judge(read_audio((CLOSE | COARSE)[name]()))
    assert verdict.accepted
    assert verdict.score == pytest.approx(judge(CALL).score, abs=within)


def test_amr_gives_160_samples_a_frame():
    frame = b"\x3c" + np.random.default_rng(0).bytes(31)  # 12.2 kbit/s; neither library can write AMR
    assert len(read_audio(b"#!AMR\n" + 50 * frame)) == 8000


@pytest.mark.parametrize(("container", "rate"), [("MP3", 44100), ("OGG", 48000), ("FLAC", 96000)])
def test_reading_in_blocks_gives_the_samples_of_reading_whole(tmp_path, container, rate):
    (tmp_path / "call").write_bytes(by_sndfile(np.tile(CALL, 2), container, rate=rate))
    assert np.array_equal(read_audio(tmp_path / "call"), to_pcm(*sf.read(tmp_path / "call", dtype="float32")))


BARE = {
    "call.ulaw": ("ULAW", 8000),
    "CALL.UL": ("ULAW", 8000),
    "a.b.alaw": ("ALAW", 8000),
    "call.sln": ("PCM_16", 8000),
    "call.Sln16": ("PCM_16", 16000),
    "call.sln44": ("PCM_16", 44100),
    "call.gsm": ("GSM610", 8000),
}


@pytest.mark.parametrize("name", BARE)
def test_a_headerless_file_is_read_by_its_name(tmp_path, name):
    (tmp_path / name).write_bytes(content := sndfile("RAW", *BARE[name]))
    expected = read_audio(sndfile("WAV", *BARE[name]))[: len(CALL)]
    assert np.array_equal(read_audio(tmp_path / name)[: len(CALL)], expected)
    assert np.array_equal(read_audio(content, name=name), read_audio(tmp_path / name))


def test_headerless_g722_is_read(judge):
    assert judge(read_audio(ffmpeg("g722", "g722", 16000), name="call.g722")).accepted


@pytest.mark.parametrize(
    ("name", "start"),
    [("a.ulaw", b"\xff\xfb\x90\x64"), ("a.ulaw", b"\xff" * 9000), ("a.alaw", b"\xd5" * 90000)],
    ids=["MP3", "idle u-law", "idle A-law"],
)
def test_bare_samples_that_resemble_a_header_are_still_bare(name, start):
    assert len(read_audio(start + sndfile("RAW", name[2:].upper()), name=name)) == len(start) + len(CALL)


def test_bare_samples_without_a_name_are_not_guessed_at():
    with pytest.raises(BadInputError, match="not an audio file"):
        read_audio(sndfile("RAW", "ALAW"), name="call.raw")


@pytest.mark.parametrize("kind", ["WAV PCM_16", "RIFX ULAW", "NIST", "FLAC", "MP3", "Opus", "WebM", "M4A", "AAC"])
@pytest.mark.parametrize("name", ["call.ulaw", "call.SLN16", "call.m3u8"])
def test_a_header_wins_over_any_name(kind, name):
    content = (LOSSLESS | CLOSE)[kind]()
    assert np.array_equal(read_audio(content, name=name), read_audio(content))


@pytest.mark.parametrize("name", ["FLAC", "Vorbis", "Opus", "MP3", "WebM", "fragmented MP4", "AU", "NIST", "RF64"])
def test_a_truncated_file_gives_what_is_there(name):
    content = (LOSSLESS | CLOSE)[name]()
    whole, part = read_audio(content), read_audio(content[: len(content) * 3 // 4])
    assert len(whole) / 3 < len(part) < len(whole)
    assert np.abs(part[:-200] - whole[: len(part) - 200]).max() <= 1


def test_an_unclosed_rifx_file_is_not_read_as_noise():
    with pytest.raises(BadInputError, match="no audio"):
        read_audio(patched(sndfile("WAV", endian="BIG"), b"data", 4, ">I", 0))


def test_a_pipe_is_read(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[GENUINE.read_bytes()], daemon=True).start()
    assert np.array_equal(read_audio(pipe), CALL)


@pytest.mark.parametrize("save", [lambda both: by_sndfile(both, "WAV"), lambda both: by_ffmpeg(both, "ipod", "alac")])
def test_the_channels_of_a_file_are_never_mixed(save):
    both = save(np.stack([np.resize(pcm(IMPOSTOR), len(CALL)), CALL], 1))
    with pytest.raises(BadInputError, match="--channel"):
        read_audio(both)
    assert np.array_equal(read_audio(both, 2), CALL)
    assert np.array_equal(read_audio(save(np.stack([0 * CALL, CALL], 1))), CALL)
    assert np.array_equal(read_audio(save(np.stack([CALL, CALL], 1))), CALL)


def test_one_of_several_tracks_is_not_picked_by_chance():
    with pytest.raises(BadInputError, match="2 audio tracks"):
        read_audio(ffmpeg("ipod", "alac", tracks=2))


def test_a_change_of_rate_within_a_file_is_refused():
    with pytest.raises(BadInputError, match="changes"):
        read_audio(ffmpeg("adts", "aac", 16000) + ffmpeg("adts", "aac", 8000))


def test_a_wav_file_does_not_wait_for_ffmpeg_to_load():
    script = "import sys; from sayso.audio.files import read_audio; read_audio(sys.argv[1]); print('av' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script, GENUINE], text=True) == "False\n"


OTHERS = {
    "16bit-8kHz-1c-reaper-utf8cue.wav": 9178,
    "32bitIEEE-16kHz-bext-mono.wav": 13715,
    "4-bit-imaadpcm-8kHz-noBext-mono-reaper.wav": 61230,
    "8bit-16kHz-bext-mono.wav": 109715,
    "8bit-alaw-8kHz-noBext-mono-encoded.wav": 48000,
    "8bit-mulaw-8kHz-noBext-mono-encoded.wav": 48000,
    "RF64-16bit-8kHz-stereo-reaper.wav": 77499,
    "RIFX-16bit-mono.wav": 48000,
    "common_voice_en_651325.mp3": 19008,
    "gs-16b-1c-8000hz.amr": 126720,
    "stereo.opus": 8043,
    "stereo.sph": 8000,
    "test-44100Hz-le-1ch-4bytes-early-eof.wav": 43,
    "test-48000Hz-2ch-64bit-float-le-wavex.wav": 80,
}


@needs_shared
def test_other_programs_files_are_read():
    assert {name: len(read_audio(SHARED / "formats" / name, channel=1)) for name in OTHERS} == OTHERS
    with pytest.raises(BadInputError, match="no audio"):
        read_audio(SHARED / "formats" / "test-44100Hz-le-1ch-4bytes-early-eof-no-data.wav")

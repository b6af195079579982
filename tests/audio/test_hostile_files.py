"""Files that are too big, that lie, or that point somewhere else."""

import io
import select
import socket
import subprocess
import sys
import tracemalloc
from contextlib import suppress
from functools import cache

import av
import numpy as np
import pytest
import soundfile as sf
from hypothesis import given
from hypothesis import strategies as st

from sayso.audio.files import read_audio
from sayso.audio.pcm import TooLongError, to_pcm
from sayso.schemas.errors import BadInputError
from tests.audio.made import by_ffmpeg, by_sndfile, patched, wav_claiming
from tests.material import GENUINE, pcm

CALL = pcm(GENUINE)
TEN_HOURS = 36000 * 8000

CLAIMS = {
    "WAV": lambda: wav_claiming(CALL, 2 * TEN_HOURS),
    "AU": lambda: patched(by_sndfile(CALL, "AU"), b".snd", 8, ">I", 2 * TEN_HOURS),
    "RF64": lambda: patched(by_sndfile(CALL, "RF64"), b"ds64", 8, "<Q", 2 * TEN_HOURS),
    "FLAC": lambda: patched(by_sndfile(CALL, "FLAC"), b"fLaC", 22, ">I", TEN_HOURS),
    "WebM": lambda: patched(by_ffmpeg(CALL, "webm", "libopus"), b"\x44\x89\x88", 3, ">d", 36e6),
}


@pytest.mark.parametrize("name", CLAIMS)
def test_a_header_that_claims_ten_hours_is_refused_with_the_limit(name):
    with pytest.raises(TooLongError, match=r"call: .*10\.0 hours.*120 seconds"):
        read_audio(CLAIMS[name](), name="call")


def peak_mb_of_refusing(source, limit):
    tracemalloc.start()
    try:
        with pytest.raises(TooLongError, match=limit):
            read_audio(source)
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", ["call.wav", "call.sln"])
@pytest.mark.parametrize("claim", [0, 2 * TEN_HOURS, 0xFFFFFFFF])
def test_a_ten_hour_file_is_refused_in_little_memory(tmp_path, name, claim):
    with (tmp_path / name).open("wb") as file:
        file.write(wav_claiming(CALL, claim) if name == "call.wav" else CALL.tobytes())
        file.truncate(2 * TEN_HOURS)  # sparse, so it takes no disk
    assert peak_mb_of_refusing(tmp_path / name, "120 seconds") < 10


def test_a_small_file_that_expands_without_end_is_refused_in_little_memory():
    packed = io.BytesIO()
    with sf.SoundFile(packed, "w", 384_000, 8, format="FLAC") as file:
        for _ in range(16):
            file.write(np.zeros((384_000, 8), np.int16))
    assert len(packed.getvalue()) < 100_000
    assert peak_mb_of_refusing(packed.getvalue(), "46,080,000 samples") < 20


def test_the_limit_is_exactly_two_minutes():
    longest = np.zeros(120 * 8000, np.int16)
    assert len(read_audio(by_ffmpeg(longest, "matroska", "flac", piped=True))) == len(longest)
    with pytest.raises(TooLongError, match="120 seconds"):
        read_audio(by_ffmpeg(np.append(longest, longest[:1]), "matroska", "flac", piped=True))
    with pytest.raises(TooLongError, match="120 seconds"):
        to_pcm(np.append(longest, longest[:1]), 8000)


PEAK_GROWTH_MB = """
import resource, sys, sayso.audio.ffmpeg
from sayso.audio.files import read_audio
peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> (20 if sys.platform == "darwin" else 10)
before = peak()
try:
    read_audio(sys.stdin.buffer.read())
except ValueError:
    print(peak() - before)
"""


def test_an_mp4_header_cannot_make_ffmpeg_build_a_huge_index():
    content = patched(by_ffmpeg(CALL, "ipod", "aac"), b"stsz", 8, ">I", 1)
    for table, offset in ((b"stsz", 12), (b"stsc", 16), (b"stts", 12)):
        content = patched(content, table, offset, ">I", 40_000_000)
    assert int(subprocess.check_output([sys.executable, "-c", PEAK_GROWTH_MB], input=content)) < 50


def test_the_host_may_still_use_pyav_for_large_things():
    with pytest.raises(BadInputError):
        read_audio(b"not audio at all")
    assert av.Packet(20_000_000).size == 20_000_000


POINTERS = {
    "call.m3u8": "#EXTM3U\n#EXT-X-TARGETDURATION:5\n#EXTINF:5,\n{}\n#EXT-X-ENDLIST\n",
    "call.ffconcat": "ffconcat version 1.0\nfile '{}'\n",
    "call.mpd": '<MPD profiles="urn:mpeg:dash:profile:isoff-on-demand:2011"><BaseURL>{}</BaseURL></MPD>',
    "call.ulaw": "ffconcat version 1.0\nfile '{}'\n",
}


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield f"http://127.0.0.1:{server.getsockname()[1]}/other.wav"
        assert not select.select([server], [], [], 0)[0], "the decoder made a connection"


@pytest.fixture
def other(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.wav").write_bytes(GENUINE.read_bytes())
    return tmp_path / "other.wav"


@pytest.mark.parametrize("name", POINTERS)
def test_a_playlist_opens_no_file_and_no_address(other, listener, name):
    for target in (other.name, other, listener):
        (playlist := other.with_name(name)).write_text(POINTERS[name].format(target))
        for source in (playlist, playlist.read_bytes()):
            with pytest.raises(BadInputError, match="not an audio file"):
                read_audio(source, name=name)


def test_ffmpeg_left_to_itself_would_follow_such_a_playlist(other):
    with av.open(io.BytesIO(POINTERS["call.ffconcat"].format(other.name).encode())) as followed:
        assert sum(frame.samples for frame in followed.decode(audio=0)) == len(CALL)


def test_an_address_as_a_path_or_a_name_is_only_text(other, listener):
    for path in (listener, f"concat:{other}", "a\0b"):
        with pytest.raises(BadInputError, match=r"No such file|null character"):
            read_audio(path)
    assert np.array_equal(read_audio(by_ffmpeg(CALL, "ipod", "alac"), name=listener), CALL)


def referring_mov(target):
    """QuickTime's alias record in place of the entry that says "the samples are in this file"."""
    content = by_ffmpeg(CALL, "mov", "pcm_s16le")
    path = target.encode().ljust(len(target) + len(target) % 2, b"\0")
    record = bytes(130) + b"\0\1\0\1" + bytes(16) + b"\0\2" + len(path).to_bytes(2) + path + b"\xff\xff\0\0"
    entry = content.index(b"url ", content.index(b"dref")) - 4
    alias = (12 + len(record)).to_bytes(4) + b"alis" + bytes(4) + record
    changed = bytearray(content[:entry] + alias + content[entry + 12 :])
    for box in (b"moov", b"trak", b"mdia", b"minf", b"dinf", b"dref"):
        at = content.index(box, content.rindex(b"moov")) - 4
        changed[at : at + 4] = (int.from_bytes(content[at : at + 4]) + len(alias) - 12).to_bytes(4)
    return bytes(changed)


def test_a_movie_that_refers_to_another_file_is_not_followed(other):
    (movie := other.with_name("call.mov")).write_bytes(referring_mov(str(other)))
    with av.open(movie, container_options={"enable_drefs": "1"}) as followed:
        assert next(followed.decode(audio=0)).samples > 0
    with pytest.raises(BadInputError, match="no audio"):
        read_audio(movie)


@cache
def sound_files():
    word = CALL[8000:12000]
    ours = [by_sndfile(word, container) for container in ("WAV", "RF64", "AU", "NIST", "FLAC", "OGG")]
    return [*ours, by_ffmpeg(word, "webm", "libopus"), by_ffmpeg(word, "ipod", "aac"), by_ffmpeg(word, "adts", "aac")]


@given(st.lists(st.tuples(st.integers(-700, 300), st.integers(0, 255)), max_size=6), st.integers(0, 200))
def test_a_damaged_file_gives_samples_or_a_named_error(damage, cut):
    for content in map(bytearray, sound_files()):
        for at, value in damage:
            content[at] = value
        with suppress(BadInputError):
            samples = read_audio(bytes(content[: len(content) - cut]))
            assert (samples.dtype, samples.ndim) == (np.int16, 1)
            assert 0 < len(samples) <= 120 * 8000

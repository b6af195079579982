import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayso.schemas.arrays import Tensor
from sayso.schemas.claims import Purpose
from sayso.schemas.errors import UndecodableError
from sayso.schemas.messages import AUDIO, SCORES, Attempt, Chunk
from sayso.schemas.outcomes import Outcome, Reason

ATTEMPT = Attempt(
    id="a", purpose=Purpose.VERIFY, speaker="zoë", call_id="c", engine="default", takes=1, deadline=1.5, patience_s=1
)
CHUNK = Chunk(ATTEMPT, 1.0, 0, Tensor.of(np.array([1, -2, 300]), "<i2"), ends_take=True)
ENCODED = AUDIO.encode(CHUNK)


def test_a_message_comes_back_whole():
    assert AUDIO.decode(ENCODED) == CHUNK
    assert AUDIO.decode(ENCODED).pcm.array.tolist() == [1, -2, 300]


def test_another_version_or_another_topics_message_is_refused():
    with pytest.raises(UndecodableError, match="version 2"):
        AUDIO.decode(b"\x01" + ENCODED[1:])
    with pytest.raises(UndecodableError):
        SCORES.decode(ENCODED)


@pytest.mark.parametrize(
    "pcm", [["|O", [1], b"\0" * 8], ["<i2", [9], b"\0\0"], ["<i2", [-1], b"\0\0"], ["<f4", [1], b"\0" * 4]]
)
def test_audio_must_be_plain_samples_that_fill_their_shape(pcm):
    fields = msgspec.msgpack.decode(ENCODED[1:]) | {"pcm": pcm}
    with pytest.raises(UndecodableError):
        AUDIO.decode(ENCODED[:1] + msgspec.msgpack.encode(fields))


@given(st.integers(0, len(ENCODED)), st.binary(max_size=8), st.integers(0, 8))
def test_damage_gives_a_usable_message_or_the_named_error(at, inserted, removed):
    try:
        chunk = AUDIO.decode(ENCODED[:at] + inserted + ENCODED[at + removed :])
    except UndecodableError:
        return
    assert chunk.pcm.array.dtype == np.int16


def test_no_reason_means_accept():
    assert {reason.outcome for reason in Reason} == set(Outcome) - {Outcome.ACCEPT}

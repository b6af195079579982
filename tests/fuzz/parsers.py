"""The parsers that we wrote, each with seeds. Whatever the bytes, one gives a usable result or its named error.

`make fuzz` runs each under atheris; the tests run them on seeded changes to the seeds.
"""

import base64
import json
from contextlib import suppress

import numpy as np

from sayso.gateway import audiosocket, twilio, websocket
from sayso.schemas import messages
from sayso.schemas.api import Start
from sayso.schemas.arrays import Tensor
from sayso.schemas.claims import Purpose
from sayso.schemas.errors import BadInputError, UndecodableError
from sayso.schemas.outcomes import Reason
from sayso.schemas.speech import Evidence, Quality, Speech, Utterance
from sayso.schemas.template import TAKES, TEMPLATE, Template
from tests.gateway.switches import frame

_CODECS = (
    messages.AUDIO,
    messages.UTTERANCES,
    messages.FEATURES,
    messages.SCORES,
    messages.REPLIES,
    messages.DECISIONS,
)
_ATTEMPT = messages.Attempt(
    id="a", purpose=Purpose.VERIFY, speaker="s", call_id="c", engine="e", takes=1, deadline=1, patience_s=1
)
_PCM = Tensor.of(np.arange(4), "<i2")
_TAKE, _QUALITY = Utterance(0, _PCM, ((0, 4),)), Quality(0, 4, 1, 20, 0)


def _through(codecs):
    def parse(data):
        for codec in codecs:
            with suppress(UndecodableError):
                once = codec.encode(codec.decode(data))
                assert codec.encode(codec.decode(once)) == once

    return parse


def _audiosocket(data):
    whole, parser, audio = audiosocket.Parser().feed(data), audiosocket.Parser(), audiosocket.Audio()
    assert [found for at in range(0, len(data), 3) for found in parser.feed(data[at : at + 3])] == whole
    assert all(len(audio.decode(found)) % 2 == 0 for found in whole)


def _twilio(data):
    track = twilio.Track()
    for line in data.splitlines():
        with suppress(BadInputError):
            if media := twilio.parse(line).media:
                assert len(track.decode(media)) <= 2 * (len(media.payload) + 16_000)


def _start(data):
    with suppress(BadInputError):
        assert websocket.parse(data.decode(errors="replace"), Start).rate >= 8000


def _media(timestamp):
    media = {"track": "inbound", "timestamp": str(timestamp), "payload": base64.b64encode(bytes(6)).decode()}
    return json.dumps({"event": "media", "media": media}).encode()


PARSERS = {
    "messages": (
        _through(_CODECS),
        [
            messages.AUDIO.encode(messages.Chunk(_ATTEMPT, 0, 0, _PCM, True)),
            messages.UTTERANCES.encode(messages.Utterances(_ATTEMPT, 0, [_TAKE, Reason.NO_SPEECH])),
            messages.FEATURES.encode(messages.Features(_ATTEMPT, 0, [Speech("m", _QUALITY, {"a": _PCM}, _TAKE)])),
            messages.SCORES.encode(messages.Scored(_ATTEMPT, 0, Evidence("m", _QUALITY, {"a": 1}))),
            messages.REPLIES.encode(messages.Heard("a", 0, 1, 2)),
        ],
    ),
    "templates": (
        _through([TEMPLATE, TAKES]),
        [TEMPLATE.encode(Template("e", "m", {"a": _PCM})), TAKES.encode([_TAKE])],
    ),
    "audiosocket": (_audiosocket, [frame(1, bytes(16)) + frame(0x10, b"abc") + frame(0x12, bytes(40)) + frame(0)]),
    "twilio": (
        _twilio,
        [b'{"event":"start","start":{"customParameters":{"token":"t"}}}', _media(5) + b"\n" + _media(900)],
    ),
    "start": (_start, [b'{"speaker":"a","key":"k","encoding":"pcm16","rate":16000,"factor":["pin:pass"]}']),
}

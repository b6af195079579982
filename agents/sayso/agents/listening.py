"""One attempt's audio, as the VAD agent gathers it."""

from dataclasses import dataclass

from sayso.audio.clock import to_samples
from sayso.schemas.messages import Attempt, Chunk, Heard, Utterances
from sayso.schemas.outcomes import Reason
from sayso.schemas.speech import Utterance
from sayso.vad.live import LivePhrase
from sayso.vad.recording import PhraseFinder

LIVE_CHUNK_S = 0.6  # less than the pause that ends a phrase
# A gateway sends long chunks. Told which sample will end the phrase, it cuts one there and the caller waits no longer.
_NOTICE = to_samples(LIVE_CHUNK_S + 0.1)


@dataclass(frozen=True)
class Progress:
    """What a chunk led to: news for the gateway, the attempt's phrases, both or neither."""

    news: Heard | None = None
    result: Utterances | None = None


class Recorded:
    def __init__(self, vad: str) -> None:
        self._vad, self._finder = vad, PhraseFinder(vad=vad)
        self._takes: list[Utterance | Reason] = []

    def hear(self, chunk: Chunk) -> Progress:
        self._finder.feed(chunk.pcm.array)
        if chunk.ends_take:
            self._takes.append(self._finder.finish())
            if len(self._takes) == chunk.attempt.takes:
                return Progress(result=Utterances(chunk.attempt, chunk.heard_at, self._takes))
            self._finder = PhraseFinder(vad=self._vad)
        return Progress()


class Live:
    def __init__(self, no_input_s: float, vad: str) -> None:
        self._phrase = LivePhrase(no_input_s, vad)
        self._told: tuple[int | None, int | None] = (None, None)

    def hear(self, chunk: Chunk) -> Progress:
        phrase, attempt = self._phrase, chunk.attempt
        found = phrase.feed(chunk.pcm.array)
        if found is None and chunk.ends_take:
            found = phrase.finish(hung_up=chunk.hung_up)
        if found is not None:
            end = found.end if isinstance(found, Utterance) else None
            news = Heard(attempt.id, chunk.heard_at, phrase.start, end=end, rest=phrase.rest)
            return Progress(news, Utterances(attempt, chunk.heard_at, [found]))
        due = phrase.due if phrase.due is not None and phrase.due - phrase.heard < _NOTICE else self._told[1]
        if (phrase.start, due) == self._told:
            return Progress()
        self._told = phrase.start, due
        return Progress(Heard(attempt.id, chunk.heard_at, phrase.start, due))


def listener(attempt: Attempt, vad: str) -> Recorded | Live:
    return Recorded(vad) if attempt.no_input_s is None else Live(attempt.no_input_s, vad)

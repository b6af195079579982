"""The features agent: each phrase becomes what the attempt's engine compares."""

from sayso.agents import topics
from sayso.agents.wiring import Wiring, failing_closed
from sayso.engines.catalogue import DEFAULT
from sayso.schemas.messages import Features, Utterances
from sayso.schemas.speech import Utterance
from sayso.scoring.replay import imprint


def attach(wiring: Wiring) -> None:
    wiring.warm_ups += [wiring.warm_engine, wiring.warm_replay]

    def describe(message: Utterances) -> Features:
        attempt, first = message.attempt, message.takes[0]
        engine, kept = wiring.engines[attempt.engine], attempt.purpose.keeps_takes
        takes = [engine.describe(take, enrolling=kept) for take in message.takes]
        screened = attempt.watchlist and attempt.engine != DEFAULT
        screening = [wiring.engines[DEFAULT].describe(take) for take in message.takes] if screened else None
        mark = imprint(first) if wiring.settings.replay_check and not kept and isinstance(first, Utterance) else None
        return Features(attempt, message.heard_at, takes, screening, mark)

    wiring.relay("features", topics.UTTERANCES, failing_closed(describe), wiring.onward(topics.FEATURES))

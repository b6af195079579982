"""The features agent: each phrase becomes what the attempt's engine compares."""

from sayso.agents import topics
from sayso.agents.wiring import Wiring, failing_closed
from sayso.engines.catalogue import DEFAULT
from sayso.schemas.messages import Features, Utterances


def attach(wiring: Wiring) -> None:
    wiring.engines[DEFAULT].warm_up()

    def describe(message: Utterances) -> Features:
        engine = wiring.engines[message.attempt.engine]
        takes = [engine.describe(take, enrolling=message.attempt.enrolling) for take in message.takes]
        return Features(message.attempt, message.heard_at, takes)

    wiring.relay("features", topics.UTTERANCES, topics.FEATURES, failing_closed(describe))

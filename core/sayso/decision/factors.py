"""Joining the voice's verdict with other factors: a PIN, a password, an outside matcher."""

import math
from collections.abc import Mapping
from typing import Annotated, Literal

import msgspec
import numpy as np
from msgspec.structs import replace

from sayso.learning.perceptron import Perceptron
from sayso.schemas.errors import BadInputError
from sayso.schemas.factors import Factor
from sayso.schemas.outcomes import Outcome, Reason, Verdict

VOICE = "voice"

Factors = Mapping[str, Factor]
"""A policy sees the voice as one more factor, whose score is how far it stands above its threshold."""

_Rate = Annotated[float, msgspec.Meta(gt=0, lt=0.5)]
_Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
_Level = Literal["low", "medium", "high"]

# The voice was heard well and weighed. Any other refusal stands, whatever the other factors say.
_WEIGHED = (None, Reason.INCONCLUSIVE, Reason.VOICE_MISMATCH, Reason.WRONG_PHRASE)
_SCORE_SCALE = 10.0


class Policy(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, tag_field="kind"):
    """Each `required` factor must be supplied and pass, before the kind's own rule is asked."""

    required: tuple[str, ...] = ()

    def admits(self, factors: Factors) -> bool:
        return all(name in factors and factors[name].passed for name in self.required) and self.passes(factors)

    def passes(self, factors: Factors) -> bool:
        raise NotImplementedError


class AllOf(Policy, frozen=True, kw_only=True, tag="all-of"):
    """The voice and every factor that was supplied."""

    def passes(self, factors: Factors) -> bool:
        return all(factor.passed for factor in factors.values())


class KOfN(Policy, frozen=True, kw_only=True, tag="k-of-n"):
    """Only the named `factors` count, so that one check cannot be sent under several names."""

    k: int
    factors: frozenset[str]

    def __post_init__(self) -> None:
        if not 1 <= self.k <= len(self.factors):
            raise ValueError(f"k must be from 1 to the number of factors, {len(self.factors)}")

    def passes(self, factors: Factors) -> bool:
        return sum(factor.passed for name, factor in factors.items() if name in self.factors) >= self.k


class Rates(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """How often a check passes an impostor and fails a customer."""

    far: _Rate
    frr: _Rate

    def log_ratio(self, factor: Factor) -> float:
        if factor.score is not None:
            return factor.score if factor.passed else min(factor.score, 0)
        return math.log((1 - self.frr) / self.far if factor.passed else self.frr / (1 - self.far))


class Probabilistic(Policy, frozen=True, kw_only=True, tag="probabilistic"):
    """Independent factors add their log-likelihood ratios; the sum must pass the voice's threshold by `margin`."""

    factors: dict[str, Rates]
    margin: Annotated[float, msgspec.Meta(ge=0)]

    def __post_init__(self) -> None:
        if VOICE in self.factors:
            raise ValueError("the voice brings its own ratio, and takes no rates")

    def passes(self, factors: Factors) -> bool:
        others = sum(rates.log_ratio(factors[name]) for name, rates in self.factors.items() if name in factors)
        return (factors[VOICE].score or 0) + others >= self.margin


class Rule(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    when: Annotated[dict[str, _Level], msgspec.Meta(min_length=1)]
    trust: _Share


class Fuzzy(Policy, frozen=True, kw_only=True, tag="fuzzy"):
    """Sugeno's inference: the rules' `trust`, averaged by how well each holds, must reach `threshold`.

    A score is wholly low at -`width`, medium at 0 and high at `width`. What no rule covers has no trust.
    """

    rules: Annotated[tuple[Rule, ...], msgspec.Meta(min_length=1)]
    threshold: Annotated[float, msgspec.Meta(gt=0, le=1)] = 0.5
    width: Annotated[float, msgspec.Meta(gt=0)] = 4.0

    def passes(self, factors: Factors) -> bool:
        held = [min(self._degree(factors.get(name), level) for name, level in r.when.items()) for r in self.rules]
        trust = sum(degree * rule.trust for degree, rule in zip(held, self.rules, strict=True))
        return trust / max(sum(held), 1) >= self.threshold

    def _degree(self, factor: Factor | None, level: _Level) -> float:
        if factor is None:
            return 0
        place = 2.0 * factor.passed - 1 if factor.score is None else factor.score / self.width
        place = min(max(place, -1), float(factor.passed))  # a factor that failed is never high
        return max(0, 1 - abs(place - {"low": -1, "medium": 0, "high": 1}[level]))


class Network(Policy, frozen=True, kw_only=True, tag="network"):
    """As `sayso train-policy` writes it. The network's log-odds must reach `threshold`."""

    factors: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]
    layers: tuple[tuple[tuple[float, ...], ...], ...]
    threshold: float = 0.0

    def __post_init__(self) -> None:
        width = 2 * len(self.factors)
        for layer in self.layers:
            if len(layer) != width + 1 or len({len(row) for row in layer}) != 1:
                raise ValueError(f"a layer with {width} inputs needs {width + 1} rows of one length")
            width = len(layer[0])
        if width != 1:
            raise ValueError("the last layer must have one output")

    def passes(self, factors: Factors) -> bool:
        network = Perceptron(tuple(np.array(layer) for layer in self.layers))
        with np.errstate(all="ignore"):
            log_odds = float(network(np.array([network_inputs(self.factors, factors)]))[0, 0])
        # A network may say anything about a case unlike those that it was trained on.
        return self.threshold <= log_odds < math.inf and any(factors[n].passed for n in self.factors if n in factors)


def network_inputs(names: tuple[str, ...], factors: Factors) -> list[float]:
    """Two for each name: passed or failed as ±1, and the squashed score. What is missing is 0."""
    pairs = (
        (2.0 * factor.passed - 1, math.tanh((factor.score or 0) / _SCORE_SCALE)) if factor else (0.0, 0.0)
        for factor in map(factors.get, names)
    )
    return [value for pair in pairs for value in pair]


DEFAULT_POLICY: Policy = AllOf()


def parse_policy(text: str) -> Policy:
    try:
        policy: Policy = msgspec.json.decode(text, type=AllOf | KOfN | Probabilistic | Fuzzy | Network)
    except msgspec.DecodeError as error:
        raise BadInputError(f"not a policy of kind all-of, k-of-n, probabilistic, fuzzy or network: {error}") from error
    return policy


def fuse(policy: Policy, voice: Verdict, factors: Factors) -> Verdict:
    """The verdict keeps the voice's score and threshold. A supplied factor named `voice` is ignored."""
    if voice.reason not in _WEIGHED or (voice.reason is None and not voice.accepted):
        return voice
    above = math.nan if voice.score is None or voice.threshold is None else voice.score - voice.threshold
    if not all(math.isfinite(score or 0) for score in (above, *(factor.score for factor in factors.values()))):
        return Verdict.refusal(Reason.ERROR) if voice.accepted else voice
    # A wrong phrase can score over a lax threshold, and must not count in the caller's favour.
    given = {**factors, VOICE: Factor(voice.accepted, above if voice.accepted else min(above, 0))}
    if any(name not in given for name in policy.required):
        # This costs the caller no try, so it must tell nothing of the voice.
        return Verdict.refusal(Reason.FACTOR_MISSING)
    if policy.admits(given):
        return replace(voice, outcome=Outcome.ACCEPT, reason=None)
    failed = {name for name, factor in given.items() if name != VOICE and not factor.passed}
    if failed and (voice.outcome is not Outcome.REJECT or failed & set(policy.required)):
        return replace(voice, outcome=Outcome.REJECT, reason=Reason.FACTOR_FAILED)
    return replace(voice, outcome=Outcome.UNAVAILABLE, reason=Reason.FACTOR_MISSING) if voice.accepted else voice

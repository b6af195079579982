"""Training the network policy on a bank's own record of attempts."""

import csv
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sayso.decision.factors import VOICE, Factors, Network, network_inputs
from sayso.learning.perceptron import levenberg_marquardt
from sayso.schemas.errors import BadInputError
from sayso.schemas.factors import Factor

_TRUTH = "genuine"
_SCORE = "_score"
_ANSWERS = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}
_HIDDEN = (4,)
_FEWEST = 40  # of each kind
_HELD_OUT = 4  # one attempt in this many


class Attempt(NamedTuple):
    genuine: bool
    factors: Factors


class Trained(NamedTuple):
    """Each pair is how many held-out attempts of that kind were accepted, and how many there were."""

    policy: Network
    genuine: tuple[int, int]
    impostor: tuple[int, int]


def read_attempts(path: Path) -> list[Attempt]:
    """Columns: `genuine`, then `NAME` (1, 0, or empty if not supplied) and perhaps `NAME_score` for each factor."""
    with path.open(newline="", encoding="utf-8-sig") as file:
        reader = csv.DictReader(file, restval="")
        try:
            columns = list(reader.fieldnames or ())
            names = [name for name in columns if name != _TRUTH and not name.endswith(_SCORE)]
            if not {_TRUTH, VOICE, VOICE + _SCORE} <= set(columns):
                raise ValueError(f"needs the columns {_TRUTH}, {VOICE} and {VOICE}{_SCORE}")
            return [
                Attempt(_answer(row[_TRUTH]), {name: _factor(row, name) for name in names if row[name].strip()})
                for row in reader
            ]
        except (ValueError, csv.Error) as error:
            raise BadInputError(f"{path}, line {max(1, reader.line_num)}: {error}") from error


def _answer(cell: str) -> bool:
    if (answer := _ANSWERS.get(cell.strip().lower())) is None:
        raise ValueError(f"{cell!r} is not 1 or 0")
    return answer


def _factor(row: dict[str, str], name: str) -> Factor:
    score = float(cell) if (cell := row.get(name + _SCORE, "").strip()) else None
    if not math.isfinite(score or 0):
        raise ValueError(f"the score {cell!r} is not finite")
    return Factor(_answer(row[name]), score)


def train_policy(attempts: list[Attempt], threshold: float, required: tuple[str, ...] = ()) -> Trained:
    """`threshold` is on the log-odds of a genuine caller, where the two kinds are as common as in `attempts`."""
    genuine, rng = np.array([attempt.genuine for attempt in attempts], bool), np.random.default_rng(0)
    kinds = [rng.permutation(np.flatnonzero(genuine == truth)) for truth in (True, False)]
    if min(map(len, kinds)) < _FEWEST:
        raise BadInputError(
            f"too few attempts: it needs {_FEWEST} genuine and {_FEWEST} by impostors, "
            f"and there are {len(kinds[0])} and {len(kinds[1])}"
        )
    names = tuple(sorted({name for attempt in attempts for name in attempt.factors}))
    if unknown := set(required) - set(names):
        raise BadInputError(f"no attempt has the required factor {min(unknown)!r}")
    if not math.isfinite(threshold):
        raise BadInputError("the threshold must be finite")
    held_out = [kind[::_HELD_OUT] for kind in kinds]
    used = np.setdiff1d(np.arange(len(attempts)), np.concatenate(held_out))
    inputs = np.array([network_inputs(names, attempts[number].factors) for number in used])
    network = levenberg_marquardt(inputs, genuine[used], _HIDDEN, rng)
    layers = tuple(tuple(map(tuple, layer.tolist())) for layer in network.layers)
    policy = Network(factors=names, layers=layers, threshold=threshold, required=required)
    return Trained(policy, *((sum(policy.admits(attempts[n].factors) for n in kind), len(kind)) for kind in held_out))

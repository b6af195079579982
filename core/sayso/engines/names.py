"""The engines' names, which can be checked without loading any engine."""

from typing import NamedTuple

DEFAULT = "default"
MOMENTS = ("moments", "moments-bp", "moments-mixed")
COMMON = ("lpc12", "lpc24", "lpc12-norm", "mfcc", "mfcc-d", "mfcc-dd", "ceps12", "ceps24")
SDFCC = tuple(f"sdfcc-{kind}-{shape}" for kind in ("i", "ii") for shape in ("triang", "gauss", "tukey"))
STATES = (3, 5, 7)

_BEST_SDFCC = "sdfcc-i-triang"  # and the states: both by the trials of the training speakers
_USUAL_STATES = 7


class Recipe(NamedTuple):
    features: str
    states: int


RECIPES = {
    f"{name}{suffix}": Recipe(_BEST_SDFCC if name == "sdfcc" else name, states)
    for name in (*COMMON, "sdfcc", *SDFCC)
    for suffix, states in (("", _USUAL_STATES), *((f"-s{count}", count) for count in STATES))
}
NAMES = (DEFAULT, *MOMENTS, *RECIPES)


def calibrated_as(name: str) -> str:
    """The engine whose shipped calibration this one uses, because their scores are the same.

    A type II bank adds a constant to each cepstrum, which goes with its mean.
    """
    if recipe := RECIPES.get(name):
        return f"{recipe.features.replace('-ii-', '-i-')}-s{recipe.states}"
    return name.removesuffix("-bp")

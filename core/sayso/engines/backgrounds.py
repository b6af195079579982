"""What the papers' engines know of everybody's speech."""

import hashlib
from functools import cache

import numpy as np

from sayso.schemas.arrays import Floats
from sayso.scoring.gmm import Mixture
from sayso.weights import FOLDER

FILE = "backgrounds.npz"


@cache
def arrays_of(name: str) -> dict[str, Floats]:
    with np.load(FOLDER / FILE) as stored:
        keys = [key for key in stored if key.startswith(f"{name}.")]
        return {key.partition(".")[2]: stored[key].astype(np.float32) for key in keys}


@cache
def mixture(name: str) -> Mixture:
    arrays = arrays_of(name)
    return Mixture(arrays["log_weights"], arrays["means"], arrays["deviations"] ** 2)


def model_id(layout: str, name: str) -> str:
    """`layout` names the features and the template's form; a change of the background is seen by itself."""
    weights = (array.tobytes() for _, array in sorted(arrays_of(name).items()))
    return hashlib.sha256(b"".join([layout.encode(), *weights])).hexdigest()[:12]

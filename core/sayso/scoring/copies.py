"""Finding a take that was handed in twice."""

from collections.abc import Sequence

from sayso.schemas.arrays import Ints
from sayso.scoring.replay import imprint_of, is_replay


def copies(recordings: Sequence[Ints]) -> list[int]:
    """The index of each recording that is a replay of an earlier one."""
    imprints = [imprint_of(pcm) for pcm in recordings]
    return [later for later, imprint in enumerate(imprints) if is_replay(imprint, imprints[:later])]

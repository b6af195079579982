"""Our DTW and Viterbi beside dtaidistance's and hmmlearn's compiled code, and a search of 100,000 signatures."""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import timeit

import numpy as np
from dtaidistance import dtw_ndim
from hmmlearn import _hmmc

from sayso.engines.gallery import Gallery
from sayso.features.cepstra import unit_length
from sayso.scoring.dtw import align
from sayso.scoring.timeline import cosine_distances
from sayso.scoring.trellis import viterbi
from tests.benchmarks.printing import table


def microseconds(*calls, repeats=30):
    """The best of many short runs, taken in turns so that a busy moment hurts each alike."""
    return np.min([[timeit.timeit(call, number=10) * 1e5 for call in calls] for _ in range(repeats)], 0)


def row(name, ours, theirs):
    times = microseconds(ours, theirs)
    return name, *(f"{time:.1f}" for time in times), f"{times[1] / times[0]:.1f}"


def dtw(frames, width, rng):
    """From two sequences of doubles. Between unit vectors, squared distance is twice the cosine distance."""
    first, second = unit_length(rng.normal(size=(2, frames, width)))

    def ours():
        return align(cosine_distances(first, second), diagonal=1)

    assert np.isclose(2 * ours().cost, dtw_ndim.distance_fast(first, second) ** 2, rtol=1e-4)
    name = f"DTW, {frames} by {frames} frames of {width}"
    yield row(f"{name}; theirs gives no path", ours, lambda: dtw_ndim.distance_fast(first, second))


def hmm(frames, states, rng):
    """From the same log-likelihoods, to the same path."""
    emissions, log_moves = rng.normal(-20, 5, (frames, states)), np.log(rng.dirichlet(np.ones(3), states))
    start = np.eye(states)[0]
    transitions = sum(np.diag(np.exp(log_moves[: states - move, move]), move) for move in range(3))

    def ours():
        return viterbi(emissions, log_moves, anchored=False)

    def theirs():
        return _hmmc.viterbi(start, transitions, emissions)

    assert ours().states.tolist() == theirs()[1].tolist()
    yield row(f"Viterbi, {frames} frames and {states} states", ours, theirs)


def main():
    rng = np.random.default_rng(0)
    rows = [found for size in ((20, 32), (65, 32), (80, 7), (250, 32)) for found in dtw(*size, rng)]
    rows += [found for size in ((160, 3), (160, 7), (130, 13), (500, 16)) for found in hmm(*size, rng)]
    table("Kernels (µs)", ("Task", "Sayso", "Library", "Times as fast"), rows)

    gallery, signatures = Gallery(), unit_length(rng.standard_normal((100_000, 256), np.float32))
    for number, signature in enumerate(signatures):
        gallery.put(str(number), signature)
    (search,) = microseconds(lambda: gallery.shortlist(signatures[0], 8), repeats=5)
    table("The default engine's shortlist", ("Speakers", "ms"), [(len(gallery), f"{search / 1000:.1f}")])


if __name__ == "__main__":
    main()

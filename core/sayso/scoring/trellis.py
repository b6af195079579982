"""The recursions over a left-to-right HMM: Viterbi's, the forward and the backward.

`log_emissions` is (frames, states) of log p(frame | state), and `log_moves[state, n]` the log-probability of moving on
by n states, up to 1 or 2. A path starts in the first state. An `anchored` one must end in the last; if it cannot get
there, its log-likelihood is -inf.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from sayso.schemas.arrays import Floats, Ints


class StatePath(NamedTuple):
    log_likelihood: float
    states: Ints


class Occupancy(NamedTuple):
    """p(state | all the frames), (frames, states), and how often each move is expected, shaped as `log_moves`."""

    states: Floats
    moves: Floats


def viterbi(log_emissions: Floats, log_moves: Floats, *, anchored: bool = True) -> StatePath:
    """The likeliest path."""
    _check(log_emissions, log_moves)
    return StatePath(*_viterbi(log_emissions, log_moves, anchored))


def forward(log_emissions: Floats, log_moves: Floats) -> Floats:
    """log p(the frames up to this one, this state), (frames, states)."""
    _check(log_emissions, log_moves)
    return _forward(log_emissions, log_moves)


def backward(log_emissions: Floats, log_moves: Floats, *, anchored: bool = True) -> Floats:
    """log p(the frames after this one | this state), (frames, states)."""
    _check(log_emissions, log_moves)
    return _backward(log_emissions, log_moves, anchored)


def total_log_likelihood(log_emissions: Floats, log_moves: Floats, *, anchored: bool = True) -> float:
    """Summed over every path."""
    ends = forward(log_emissions, log_moves)[-1]
    return float(ends[-1] if anchored else np.logaddexp.reduce(ends))


def occupancy(log_emissions: Floats, log_moves: Floats, *, anchored: bool = True) -> Occupancy:
    """Baum and Welch's expectation step."""
    before, after = forward(log_emissions, log_moves), backward(log_emissions, log_moves, anchored=anchored)
    before -= after[0, 0] + before[0, 0]
    onward, moves, states = (log_emissions + after)[1:], np.zeros(log_moves.shape), len(log_moves)
    for move in range(min(log_moves.shape[1], states)):
        able = slice(states - move)
        moves[able, move] = np.exp(before[:-1, able] + log_moves[able, move] + onward[:, move:]).sum(0)
    return Occupancy(np.exp(before + after), moves)


def _check(log_emissions: Floats, log_moves: Floats) -> None:
    shape = log_emissions.shape
    if len(shape) != 2 or 0 in shape or log_moves.shape not in ((shape[1], 2), (shape[1], 3)):
        raise ValueError(f"emissions of shape {shape} do not fit moves of shape {log_moves.shape}")


@njit(cache=True, nogil=True)
def _viterbi(log_emissions: Floats, log_moves: Floats, anchored: bool) -> tuple[float, Ints]:
    frames, states = log_emissions.shape
    skips = log_moves.shape[1] > 2
    best = np.empty((frames, states))
    best[0] = -np.inf
    best[0, 0] = first = np.float64(log_emissions[0, 0])
    for frame in range(1, frames):
        # The ways in from the two states below.
        stepping, skipping = first + log_moves[0, 1], -np.inf
        skipping_next = first + log_moves[0, 2] if skips else -np.inf
        best[frame, 0] = first = first + log_moves[0, 0] + log_emissions[frame, 0]
        for state in range(1, states):
            before = best[frame - 1, state]
            top = max(before + log_moves[state, 0], max(stepping, skipping))
            best[frame, state] = top + log_emissions[frame, state]
            stepping, skipping = before + log_moves[state, 1], skipping_next
            skipping_next = before + log_moves[state, 2] if skips else -np.inf
    # Working each choice out again along the one path is cheaper than keeping them all.
    path = np.empty(frames, np.int64)
    path[-1] = state = states - 1 if anchored else best[-1].argmax()
    frame = frames - 2
    while frame >= 0 and state > 0:
        stay, step = log_moves[state, 0], log_moves[state - 1, 1]
        below, skip = (state - 2, log_moves[state - 2, 2]) if skips and state > 1 else (state, -np.inf)
        while frame >= 0 and best[frame, state] + stay >= max(best[frame, state - 1] + step, best[frame, below] + skip):
            path[frame] = state
            frame -= 1
        if frame >= 0:
            path[frame] = state = state - 1 if best[frame, state - 1] + step >= best[frame, below] + skip else below
            frame -= 1
    path[: frame + 1] = 0
    return best[-1, path[-1]], path


@njit(cache=True, nogil=True, inline="always")
def _log_add(first: float, second: float) -> float:
    high, low = max(first, second), min(first, second)
    return high + math.log1p(math.exp(low - high)) if low > high - 20 else high  # most pairs are far apart


@njit(cache=True, nogil=True)
def _forward(log_emissions: Floats, log_moves: Floats) -> Floats:
    frames, states = log_emissions.shape
    before = np.full((frames, states), -np.inf)
    before[0, 0] = log_emissions[0, 0]
    for frame in range(1, frames):
        for state in range(states):
            total = before[frame - 1, state] + log_moves[state, 0]
            for move in range(1, min(log_moves.shape[1], state + 1)):
                total = _log_add(total, before[frame - 1, state - move] + log_moves[state - move, move])
            before[frame, state] = total + log_emissions[frame, state]
    return before


@njit(cache=True, nogil=True)
def _backward(log_emissions: Floats, log_moves: Floats, anchored: bool) -> Floats:
    frames, states = log_emissions.shape
    after = np.full((frames, states), -np.inf)
    after[-1, states - 1 if anchored else 0 :] = 0
    for frame in range(frames - 2, -1, -1):
        for state in range(states):
            for move in range(min(log_moves.shape[1], states - state)):
                onward = log_moves[state, move] + log_emissions[frame + 1, state + move]
                after[frame, state] = _log_add(after[frame, state], onward + after[frame + 1, state + move])
    return after

import itertools

import numpy as np
import pytest
from hmmlearn.hmm import GMMHMM
from hypothesis import given
from hypothesis import strategies as st

from sayso.scoring.gmm import Mixture
from sayso.scoring.hmm import PhraseHmm
from sayso.scoring.trellis import occupancy, total_log_likelihood, viterbi


@given(st.integers(1, 8), st.integers(1, 40), st.integers(0, 999))
def test_viterbi_over_mixtures_matches_hmmlearn(states, length, seed):
    rng = np.random.default_rng(seed)
    theirs = GMMHMM(states, n_mix=3, covariance_type="diag")
    theirs.weights_, theirs.means_ = rng.dirichlet(np.ones(3), states), rng.normal(size=(states, 3, 4))
    theirs.covars_, theirs.startprob_ = rng.uniform(0.5, 2, (states, 3, 4)), np.eye(states)[0]
    band = np.triu(np.tril(rng.uniform(0.1, 1, (states, states)), 2))
    theirs.transmat_ = band / band.sum(1, keepdims=True)
    padded = np.pad(theirs.transmat_, ((0, 0), (0, 2)), constant_values=1e-300)
    log_moves = np.log([padded[state, state : state + 3] for state in range(states)])
    frames = rng.normal(size=(length, 4))

    emissions = Mixture(np.log(theirs.weights_), theirs.means_, theirs.covars_).log_likelihoods(frames)
    ours = viterbi(emissions, log_moves, anchored=False)

    log_likelihood, path = theirs.decode(frames)
    assert ours.log_likelihood == pytest.approx(log_likelihood, rel=1e-5)
    assert ours.states.tolist() == path.tolist()


def test_an_anchored_path_must_reach_the_last_state():
    emissions = np.tile([0.0, -5, -5], (4, 1))
    assert viterbi(emissions, np.zeros((3, 2))).states.tolist() == [0, 0, 1, 2]
    assert viterbi(emissions[:2], np.zeros((3, 2))).log_likelihood == -np.inf


def test_an_adapted_model_prefers_its_own_speaker_and_order():
    rng = np.random.default_rng(0)
    background = Mixture(np.full(16, -np.log(16)), rng.normal(0, 3, (16, 10)), np.ones((16, 10)))
    owner, other = rng.normal(0, 0.7, (2, 16, 10))

    def say(accent, order):
        return np.repeat((background.means + accent)[order], 12, 0) + rng.normal(size=(12 * len(order), 10))

    model = PhraseHmm.adapt(background, [say(owner, [0, 1, 2, 3]) for _ in range(3)], states=4)
    assert model.decode(say(owner, [0, 1, 2, 3])).states.tolist() == np.repeat(range(4), 12).tolist()
    assert (
        model.log_likelihood_ratio(say(owner, [0, 1, 2, 3])) > 0 > model.log_likelihood_ratio(say(other, [0, 1, 2, 3]))
    )
    assert (
        model.decode(say(owner, [0, 1, 2, 3])).log_likelihood
        > model.decode(say(owner, [3, 2, 1, 0])).log_likelihood + 50
    )


def twins(seed, states=4):
    """The same random model as ours and as hmmlearn's, and frames that pass through its states."""
    rng = np.random.default_rng(seed)
    theirs = GMMHMM(states, n_mix=3, covariance_type="diag", n_iter=1, init_params="", params="tmw")
    theirs.weights_, theirs.means_ = rng.dirichlet(np.full(3, 5), states), rng.normal(size=(states, 3, 2))
    theirs.covars_, theirs.startprob_ = rng.uniform(0.5, 2, (states, 3, 2)), np.eye(states)[0]
    band = np.triu(np.tril(rng.uniform(0.1, 1, (states, states)), 2))
    theirs.transmat_ = band / band.sum(1, keepdims=True)
    background = Mixture(np.zeros(3 * states), theirs.means_.reshape(-1, 2), theirs.covars_.reshape(-1, 2))
    with np.errstate(divide="ignore"):
        log_moves = np.log(as_moves(theirs.transmat_))
    parts = np.arange(3 * states).reshape(states, 3), np.log(theirs.weights_), theirs.means_.copy()
    takes = [theirs.means_[:, 0].repeat(8, 0) + rng.normal(size=(8 * states, 2)) for _ in range(3)]
    return PhraseHmm.of(background, *parts, log_moves), theirs, takes


def as_moves(transitions):
    return np.array([row[state : state + 3] for state, row in enumerate(np.pad(transitions, ((0, 0), (0, 2))))])


@given(st.integers(0, 999), st.integers(1, 7))
def test_forward_and_backward_match_hmmlearn(seed, states):
    ours, theirs, (frames, *_) = twins(seed, states)
    emissions, (log_likelihood, posteriors) = ours.emissions.log_likelihoods(frames), theirs.score_samples(frames)
    assert total_log_likelihood(emissions, ours.log_moves, anchored=False) == pytest.approx(log_likelihood)
    np.testing.assert_allclose(occupancy(emissions, ours.log_moves, anchored=False).states, posteriors, atol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_a_round_of_baum_welch_matches_hmmlearn(seed, monkeypatch):
    monkeypatch.setattr(PhraseHmm, "can_finish", lambda *_: False)  # hmmlearn's paths may end in any state
    ours, theirs, takes = twins(seed)
    ours = ours.baum_welch(takes, rounds=1, relevance=0)
    theirs.fit(np.concatenate(takes), [len(take) for take in takes])
    np.testing.assert_allclose(ours.emissions.means, theirs.means_, atol=1e-5)
    np.testing.assert_allclose(np.exp(ours.emissions.log_weights), theirs.weights_, atol=1e-5)
    np.testing.assert_allclose(np.exp(ours.log_moves), as_moves(theirs.transmat_), atol=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_baum_welch_never_lowers_the_likelihood(seed):
    start, _, takes = twins(seed)
    totals = [
        sum(total_log_likelihood(model.emissions.log_likelihoods(take), model.log_moves) for take in takes)
        for model in (start.baum_welch(takes, rounds, relevance=0) for rounds in range(6))
    ]
    assert totals == sorted(totals)
    assert totals[-1] > totals[0] + 1


@given(st.integers(1, 4), st.integers(1, 5), st.integers(2, 3), st.integers(0, 999))
def test_anchored_recursions_agree_with_trying_every_path(states, length, moves, seed):
    rng = np.random.default_rng(seed)
    emissions, log_moves = rng.normal(size=(length, states)), rng.normal(size=(states, moves))
    paths = (np.cumsum([0, *steps]) for steps in itertools.product(range(moves), repeat=length - 1))
    scores = [
        emissions[np.arange(length), path].sum() + log_moves[path[:-1], np.diff(path)].sum()
        for path in paths
        if path[-1] == states - 1
    ]
    assert viterbi(emissions, log_moves).log_likelihood == pytest.approx(max(scores, default=-np.inf))
    assert total_log_likelihood(emissions, log_moves) == pytest.approx(np.logaddexp.reduce([-np.inf, *scores]))

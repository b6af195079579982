import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayso.engines import gallery as galleries
from sayso.engines.gallery import Gallery
from sayso.engines.identifier import BackPropagationGallery
from sayso.evaluation.folder import Kind, Trial
from sayso.evaluation.identification import identification_curves
from sayso.schemas.outcomes import Reason
from tests.material import GENUINE, IMPOSTOR, pcm

POINTS = np.random.default_rng(0).normal(size=(40, 24))


@given(st.lists(st.tuples(st.integers(0, 11), st.none() | st.integers(0, 39)), max_size=40))
def test_a_gallery_holds_just_what_was_put_and_not_dropped(changes):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(galleries, "_BLOCK", 4)
        gallery, expected = Gallery(), {}
        for speaker, point in changes:
            if point is None:
                gallery.drop(str(speaker))
                expected.pop(str(speaker), None)
            else:
                gallery.put(str(speaker), POINTS[point])
                expected[str(speaker)] = np.linalg.norm(POINTS[point] - POINTS[0])
        found = gallery.shortlist(POINTS[0], 99)
        assert (len(gallery), sorted(found)) == (len(expected), sorted(expected))
        assert [expected[speaker] for speaker in found] == pytest.approx(sorted(expected.values()), abs=0.05)


@pytest.mark.parametrize("kind", [Gallery, BackPropagationGallery])
def test_a_gallery_knows_a_noisy_signature_and_follows_changes(kind):
    gallery, noise = kind(), np.random.default_rng(1).normal(0, 0.4, POINTS.shape)
    assert gallery.shortlist(POINTS[0], 3) == []
    for number, point in enumerate(POINTS):
        gallery.put(str(number), point)
    assert [gallery.shortlist(point, 1) for point in POINTS + noise] == [[str(number)] for number in range(40)]
    gallery.drop("7")
    gallery.put("8", POINTS[7])
    assert gallery.shortlist(POINTS[7], 1) == ["8"]


@pytest.mark.parametrize("signature", [np.zeros(5), np.full(24, np.nan)])
def test_a_signature_of_another_kind_is_refused(signature):
    gallery = Gallery()
    gallery.put("ann", POINTS[0])
    with pytest.raises(ValueError, match="24 finite values"):
        gallery.put("bob", signature)
    assert len(gallery) == 1


def test_the_threshold_rises_with_the_number_enrolled_and_one_speaker_is_named(engine, hear, template):
    own, other = (engine.compare(engine.load(template), hear(pcm(clip))) for clip in (GENUINE, IMPOSTOR))
    ranked = engine.rank({"bob": other, "ann": own, "twin": own}, 10, min_speech_s=0.5)
    assert [(who, one.reason) for who, one in ranked] == [
        ("ann", None),
        ("twin", Reason.INCONCLUSIVE),
        ("bob", Reason.VOICE_MISMATCH),
    ]
    best = ranked[0][1]
    assert best.threshold == pytest.approx(engine.calibration.threshold + math.log(10))
    crowd = math.ceil(math.exp(best.score - engine.calibration.threshold + 0.01))
    assert not engine.rank({"ann": own}, crowd, min_speech_s=0.5)[0][1].accepted
    assert engine.rank({}, 0, min_speech_s=0.5) == []


@pytest.mark.parametrize("tightening", [100, math.inf, math.nan])
def test_tightening_refuses_what_would_pass(engine, hear, template, tightening):
    evidence = engine.compare(engine.load(template), hear(pcm(GENUINE)))
    assert not engine.judge(evidence, min_speech_s=0.5, tightening=tightening).verdict.accepted


def test_a_wrong_winner_is_a_false_accept_to_the_thesis_and_a_miss_in_an_open_set():
    trials = [Trial("", audio, kind, "", "", "", "") for audio in "abcd" for kind in (Kind.TARGET, Kind.IMPOSTOR)]
    closed, opened = identification_curves(trials, np.array([9, 1, 8, 2, 7, 3, 0, 5.0]))
    at_four = np.searchsorted(closed.thresholds, 4), np.searchsorted(opened.thresholds, 4)
    assert (closed.misses[at_four[0]], closed.false_accepts[at_four[0]]) == (0, 0.25)
    assert (opened.misses[at_four[1]], opened.false_accepts[at_four[1]]) == (0.25, 0.25)

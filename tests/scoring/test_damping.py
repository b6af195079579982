import numpy as np
import pytest

from sayso.scoring.damping import Damping
from sayso.scoring.timeline import weighted_cosine


def test_a_shared_microphone_counts_for_less_and_the_voice_for_more():
    rng = np.random.default_rng(0)
    microphone, (owner, other) = rng.normal(size=256), rng.normal(size=(2, 60, 256))
    takes = [microphone + voice + rng.normal(0, 0.7, (60, 256)) for voice in (owner, owner, owner, owner, other)]
    damping = Damping.fit(np.concatenate(takes[:3]))
    template, genuine, impostor = (damping.apply(frames) for frames in (sum(takes[:3]), *takes[3:]))
    assert weighted_cosine(sum(takes[:3]), takes[4]) > 0.4
    assert weighted_cosine(template, impostor) < 0.1 < 0.6 < weighted_cosine(template, genuine)


def test_fewer_frames_than_axes_leaves_other_directions_alone():
    frames = np.eye(256)
    assert Damping.fit(frames[:3]).apply(frames[3:]) == pytest.approx(frames[3:], abs=1e-6)

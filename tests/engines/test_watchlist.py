import numpy as np
import pytest
from msgspec.structs import replace

from sayso.cli.demo import CLIPS
from sayso.engines.watchlist import Watchlist
from sayso.schemas.speech import Speech
from tests.material import GENUINE, IMPOSTOR, TAKES, WRONG_PHRASE, pcm


@pytest.fixture
def watchlist(engine, template):
    watchlist = Watchlist(engine)
    watchlist.put("known", template)
    return watchlist


@pytest.mark.parametrize(
    ("clip", "name"), [(GENUINE, "known"), (WRONG_PHRASE, "known"), (IMPOSTOR, None), (CLIPS / "third-voice.wav", None)]
)
def test_a_listed_voice_is_named_whatever_it_says(watchlist, hear, clip, name):
    assert watchlist.match(hear(pcm(clip))) == name


def test_one_recording_makes_an_entry(engine, watchlist, hear):
    watchlist.put("known", engine.template([hear(pcm(TAKES[0]))]))
    assert (len(watchlist), watchlist.match(hear(pcm(GENUINE)))) == (1, "known")


def test_each_change_counts_from_the_next_call(engine, watchlist, hear):
    calls = [hear(pcm(GENUINE)), hear(pcm(IMPOSTOR))]
    assert [*map(watchlist.match, calls)] == ["known", None]
    watchlist.put("other", engine.template(calls[1:]))
    assert [*map(watchlist.match, calls)] == ["known", "other"]
    watchlist.drop("known")
    watchlist.drop("never listed")
    assert [*map(watchlist.match, calls)] == [None, "other"]
    watchlist.drop("other")
    assert (len(watchlist), *map(watchlist.match, calls)) == (0, None, None)


def test_another_models_template_or_speech_is_never_matched(watchlist, template, hear):
    with pytest.raises(ValueError, match="older"):
        watchlist.put("stale", replace(template, model="older"))
    with pytest.raises(ValueError, match="older"):
        watchlist.match(replace(hear(pcm(GENUINE)), model="older"))
    assert len(watchlist) == 1


def test_among_real_people_the_listed_are_caught_and_the_others_pass(engine, quiet):
    trials = [t for t in quiet.folder.trials if t.kind == "target" and isinstance(quiet.heard[t.audio], Speech)]
    listed = set(sorted({trial.person for trial in trials})[::2])
    watchlist, owners = Watchlist(engine), {t.speaker: t.person for t in trials if t.person in listed}
    for claim in owners.keys() - quiet.refused.keys():
        watchlist.put(claim, engine.template([quiet.heard[take] for take in quiet.folder.takes[claim]]))
    named = [(trial.person, owners.get(watchlist.match(quiet.heard[trial.audio]))) for trial in trials]
    assert np.mean([person == found for person, found in named if person in listed]) >= 0.8
    assert np.mean([found is not None for person, found in named if person not in listed]) <= 0.01

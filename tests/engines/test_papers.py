import math
import subprocess
import sys

import numpy as np
import pytest

from sayso.engines import catalogue, names
from sayso.evaluation.folder import Kind
from sayso.evaluation.phrases import Phrases
from sayso.evaluation.rates import Ranking
from sayso.evaluation.scoring import scores_of
from sayso.evaluation.summary import kind_masks
from sayso.keys.commitment import CORRECTED, surest_places, voice_bits
from sayso.schemas.arrays import Tensor
from sayso.schemas.errors import BadInputError
from sayso.schemas.speech import Utterance
from sayso.schemas.template import TEMPLATE, Template
from sayso.vad.recording import find_phrase
from tests.material import GENUINE, IMPOSTOR, TAKES, hiss, pcm, tone

PHRASES = {clip: find_phrase(pcm(clip)) for clip in (*TAKES, GENUINE, IMPOSTOR)}
FAMILIES = ("default", "moments", "moments-mixed", "lpc24", "lpc12-norm-s3", "mfcc-dd-s5", "ceps12", "sdfcc")


def enrolled(name):
    engine = catalogue.shipped(name)
    template = engine.enrol([engine.describe(PHRASES[take], enrolling=True) for take in TAKES], min_speech_s=0.5)
    assert isinstance(template, Template)
    return engine, TEMPLATE.decode(TEMPLATE.encode(template))


def verdict(engine, template, phrase):
    return engine.judge(engine.compare(engine.load(template), engine.describe(phrase)), min_speech_s=0).verdict


@pytest.mark.parametrize("name", catalogue.NAMES)
def test_every_engine_is_calibrated_for_one_rate_and_prefers_the_owner(name):
    engine, template = enrolled(name)
    assert (template.engine, engine.calibration.model, engine.calibration.far) == (name, engine.model, 0.001)
    own, other = (verdict(engine, template, PHRASES[clip]) for clip in (GENUINE, IMPOSTOR))
    assert own.score > other.score
    assert not other.accepted


@pytest.mark.parametrize("shape", ["triang", "gauss", "tukey"])
def test_the_two_types_of_bank_score_alike_and_so_share_a_calibration(shape):
    one, two = (verdict(*enrolled(f"sdfcc-{kind}-{shape}"), PHRASES[GENUINE]) for kind in ("i", "ii"))
    assert one.score == pytest.approx(two.score, abs=0.01)


@pytest.mark.parametrize("states", names.STATES)
def test_the_name_sets_the_number_of_states(states):
    assert enrolled(f"mfcc-s{states}")[1].arrays["means"].shape[0] == states


@pytest.mark.parametrize("name", FAMILIES)
def test_the_alignment_runs_forwards_through_the_phrase(name):
    engine, template = enrolled(name)
    speech = engine.describe(PHRASES[GENUINE])
    path = np.array(engine.alignment(engine.load(template), speech))
    assert (np.diff(path, axis=0) >= 0).all()
    assert path[0] == pytest.approx([0, 0], abs=0.1)
    assert path[-1] == pytest.approx([speech.quality.spoken_s] * 2, rel=0.3)


@pytest.mark.parametrize("name", [*FAMILIES, "moments-bp"])
def test_a_signature_finds_its_speaker(name):
    engine, template = enrolled(name)
    engine.warm_up()
    gallery = engine.gallery()
    gallery.put("bob", engine.signature(engine.describe(PHRASES[IMPOSTOR])))
    gallery.put("ann", engine.signature(template))
    assert gallery.shortlist(engine.signature(engine.describe(PHRASES[GENUINE])), 2) == ["ann", "bob"]


@pytest.mark.parametrize("name", FAMILIES[1:])
def test_odd_sounds_get_a_finite_score_and_no_accept(name):
    engine, template = enrolled(name)
    for sound in (np.zeros(24000, np.int16), tone(3, 1000), tone(3, 100), hiss(3, level=9000), hiss(0.04)):
        phrase = Utterance(0, Tensor.of(sound, "<i2"), ((0, len(sound)),))
        found = verdict(engine, template, phrase)
        assert math.isfinite(found.score)
        assert not found.accepted
        assert math.isfinite(verdict(engine, engine.rebuild([phrase] * 3), PHRASES[GENUINE]).score)


def test_an_unknown_engine_is_refused_with_the_choices():
    with pytest.raises(BadInputError, match=r"moments.*-s3"):
        catalogue.check_name("mfcc-s4")


def test_the_default_engine_loads_none_of_the_others():
    code = (
        "import sys, sayso.engines.catalogue as c; c.Engines()['default']; c.check_name('sdfcc'); print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout.split()
    assert not {"sayso.engines.orsag", "sayso.engines.naseer", "scipy.optimize", "scipy.spatial", "galois"} & set(
        loaded
    )


def test_sdfcc_tells_real_people_apart_and_holds_its_false_accept_rate(trials):
    results = Phrases.read(trials / "quiet").enrol(catalogue.shipped("sdfcc")).results()
    verdicts, kinds = results.verdicts(), kind_masks(results.folder.trials)
    assert Ranking(scores_of(verdicts)).curve(kinds[Kind.TARGET], kinds[Kind.IMPOSTOR]).eer < 0.08
    assert np.mean([one.accepted for one in verdicts], where=kinds[Kind.IMPOSTOR]) < 0.003


def test_the_voice_key_opens_for_real_owners_and_few_others(quiet):
    signatures, opened = {name: quiet.engine.signature(speech) for name, speech in quiet.heard.items()}, []
    for trial in quiet.folder.trials:
        owner = np.sum([signatures[take] for take in quiet.folder.takes[trial.speaker]], 0)
        places = surest_places(owner)
        opened.append(np.sum(voice_bits(owner, places) != voice_bits(signatures[trial.audio], places)) <= CORRECTED)
    kinds = kind_masks(quiet.folder.trials)
    assert np.mean(opened, where=kinds[Kind.TARGET]) > 0.65
    assert np.mean(opened, where=kinds[Kind.IMPOSTOR]) < 0.04

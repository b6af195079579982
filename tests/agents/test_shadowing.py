"""Shadow trials in the embedded agents. tests/deploy checks the rate that they give."""

from contextlib import closing

import pytest
from prometheus_client import REGISTRY

from sayso.client import Sayso, Settings
from sayso.store.store import Store
from tests.agents.cluster import wait_until
from tests.material import GENUINE, IMPOSTOR, TAKES


def trials(method):
    return REGISTRY.get_sample_value("sayso_impostor_trials_total", {"engine": "default", "method": method})


@pytest.mark.parametrize(("phrase", "method"), [("garden", "same_phrase"), (None, "voice_only")])
def test_one_person_enrolled_twice_is_found_and_the_other_enrolment_is_untouched(tmp_path, phrase, method):
    settings, before = Settings(home=tmp_path, replay_check=False, shadow_share=0.9), trials(method)
    with Sayso(settings) as sayso, closing(Store(settings)) as store:
        for name in ("ann", "anne"):
            sayso.enroll(name, TAKES, phrase=phrase)
        untouched = sayso.speakers.get("anne")
        sayso.verify("ann", IMPOSTOR), sayso.verify("ann", IMPOSTOR)
        assert trials(method) == before  # only an accepted caller is known to be nobody else
        wait_until(lambda: sayso.verify("ann", GENUINE).accepted and trials(method) >= before + 2)
        (pair,) = wait_until(lambda: [p for one in store.readings.all() for p in one.twins if p.left_out])
        assert (pair.speakers, store.readings.all()[0].far) == (("ann", "anne"), {})
        assert sayso.speakers.get("anne") == untouched

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.fuzz.parsers import PARSERS


@pytest.mark.parametrize("name", PARSERS)
@settings(max_examples=150)
@given(st.data())
def test_damage_gives_a_usable_result_or_the_named_error(name, data):
    parse, seeds = PARSERS[name]
    seed = data.draw(st.sampled_from(seeds))
    at, removed = data.draw(st.integers(0, len(seed))), data.draw(st.integers(0, 4))
    parse(seed[:at] + data.draw(st.binary(max_size=4)) + seed[at + removed :])

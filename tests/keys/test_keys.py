import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from sayso.cli.main import app
from sayso.keys.commitment import CORRECTED, commit, open_key
from sayso.keys.vector import Quantiser, distance, to_hex
from sayso.schemas.errors import BadInputError
from tests.material import GENUINE, IMPOSTOR, SILENCE, TAKES

# Orság's Table 6.2: the owner's vector, then another of the owner's and a stranger's, each with its distance.
TABLE = """
0F0D07160E2C1E68 0F0D07160E2B1D68 2 0E0D07150D2D1E68 4
0D0B06140D281B5E 0D0B06140D271B5E 1 0C0B06130C291B5E 4
0C0A06130C251957 0C0A06130C241957 1 0B0A06120B261957 4
0B0A05110B221750 0B0A05110B211750 1 0A0A05110A231750 3
0A0905100A20154A 0A0905100A1F154A 1 090905100921154A 3
0A08040F091D1445 0A08040F091D1445 0 0908040F081E1445 3
0908040E091C1241 0908040E091C1241 0 0808040E081D1241 3
0907040D081A113D 0907040D081A113D 0 0807040D071B113D 3
0807040C0819103A 0807040C0819103A 0 0707040C0719103A 2
0807030C07171037 0807030C07171037 0 0707030C06171037 2
0706030B07160F34 0706030B07160F34 0 0606030B06160F34 2
"""
EMBEDDING = np.random.default_rng(0).normal(size=256)


def sayso(*arguments, **options):
    return CliRunner().invoke(app, ["key", *map(str, arguments)], **options)


@pytest.mark.parametrize("row", TABLE.strip().splitlines())
def test_distances_are_those_of_the_thesis(row):
    own, again, near, stranger, far = row.split()
    assert [distance(bytes.fromhex(own), bytes.fromhex(other)) for other in (again, stranger)] == [int(near), int(far)]
    assert to_hex(bytes.fromhex(own)) == own


@given(st.integers(0, 999), st.floats(0, 1))
def test_every_take_gives_the_owners_vector_and_a_far_one_does_not(seed, tolerance):
    takes = np.random.default_rng(seed).integers(1, 240, 8) + np.random.default_rng(seed).integers(9, size=(3, 8))
    grid = Quantiser.fit(list(takes), tolerance)
    assert {grid.vector(take) for take in takes} == {grid.vector(takes.mean(0))}
    assert distance(grid.vector(takes.max(0) + 19), grid.vector(takes[0])) >= 8


def test_the_tolerance_widens_the_cell_on_both_sides():
    takes = [np.array([40]), np.array([43])]
    for tolerance, accepted in ((0, range(40, 44)), (1, range(38, 46))):
        grid = Quantiser.fit(takes, tolerance)
        assert [at for at in range(256) if grid.vector(np.array([at])) == grid.vector(takes[0])] == list(accepted)


def test_the_key_opens_up_to_the_codes_limit_and_only_with_its_factors():
    kept, key = commit(EMBEDDING, "m", [b"12", b"34"])

    def opened(wrong_bits, factors):
        call = EMBEDDING.copy()
        call[np.random.default_rng(0).permutation(kept.places)[:wrong_bits]] *= -1
        return open_key(kept, call, "m", factors)

    assert opened(CORRECTED, [b"12", b"34"]) == key
    assert opened(CORRECTED + 1, [b"12", b"34"]) is None
    assert opened(0, [b"123", b"4"]) is None
    assert commit(EMBEDDING, "m", [b"12", b"34"])[1] != key
    with pytest.raises(BadInputError, match="another model"):
        open_key(kept, EMBEDDING, "n", [b"12", b"34"])


@pytest.mark.parametrize("factors", [[], [b""]])
def test_a_voice_alone_makes_no_key(factors):
    with pytest.raises(BadInputError, match="too weak"):
        commit(EMBEDDING, "m", factors)


def test_the_command_gives_the_key_back_to_its_owner_alone(tmp_path):
    kept, password = tmp_path / "key.json", tmp_path / "password"
    password.write_text("horse")
    made = sayso("commit", *TAKES, "--out", kept, input="horse\nhorse\n")
    key = made.stdout.split()[-1]
    assert (len(key), kept.stat().st_mode & 0o077, key in kept.read_text()) == (64, 0, False)
    assert sayso("open", kept, GENUINE, "--factor", password).stdout.strip() == key
    refused = sayso("open", kept, IMPOSTOR, "--factor", password)
    assert (refused.exit_code, refused.stdout) == (1, "")
    assert "would lose its key" in str(sayso("commit", *TAKES, "--out", kept).exception)
    assert "not a commitment" in str(sayso("open", password, GENUINE).exception)


def test_the_command_prints_the_vector_and_distances():
    found = json.loads(sayso("vector", *TAKES, "--compare", TAKES[0], "--compare", IMPOSTOR, "--json").stdout)
    assert len(found["vector"]) == 16
    assert [call["distance"] > 0 for call in found["calls"]] == [False, True]
    assert "no phrase" in str(sayso("vector", *TAKES, SILENCE).exception)
    assert "tolerance" in str(sayso("vector", *TAKES, "--tolerance", "nan").exception)

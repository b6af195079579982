"""`python -m tests.fuzz NAME SECONDS`: one parser under atheris. A crash is saved in the current folder."""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["sayso.schemas", "sayso.gateway", "sayso.audio.live", "tests.fuzz"]):
    from tests.fuzz.parsers import PARSERS

parse, seeds = PARSERS[sys.argv[1]]
with tempfile.TemporaryDirectory() as corpus:
    for number, seed in enumerate(seeds):
        (Path(corpus) / str(number)).write_bytes(seed)
    atheris.Setup([sys.argv[0], f"-max_total_time={sys.argv[2]}", "-max_len=2048", corpus], parse)
    atheris.Fuzz()

"""The command's entry point. Commands import what they need when they run, so that `--help` is quick."""

import gc
import logging
import os
import sys

import typer

from sayso.cli import calls, demo, key, keys, load, measuring, serving, speakers, watchlist
from sayso.schemas.errors import SaysoError

app = typer.Typer(
    help="Verify callers by their voice and passphrase. Settings are SAYSO_* variables.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    demo.demo,
    calls.enroll,
    calls.verify,
    calls.identify,
    serving.serve,
    serving.gateway,
    serving.worker,
    load.load,
    measuring.evaluate,
    measuring.calibrate,
    measuring.train_policy,
):
    app.command()(command)
app.add_typer(speakers.app, name="speakers")
app.add_typer(watchlist.app, name="watchlist")
app.add_typer(keys.api_keys, name="api-keys")
app.add_typer(keys.encryption, name="encryption")
app.add_typer(key.app, name="key")


def main() -> None:
    # Our matrices are too small for BLAS threads, which would only spin. This must come before NumPy loads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)  # it logs what it also raises
    gc.set_threshold(500_000)  # the usual 700 spends a fifth of the start looking through the libraries' objects
    try:
        app()
    except (SaysoError, OSError) as error:
        print(f"sayso: {error}", file=sys.stderr)
        sys.exit(2)
    finally:
        gc.freeze()  # and as much again at the exit

"""`python -m sayso.training.papers`: make the weights of the papers' methods again. None of them needs PyTorch."""

from pathlib import Path

import msgspec
import numpy as np
import typer

from sayso.engines import backgrounds, catalogue
from sayso.engines.engine import Engine
from sayso.engines.names import DEFAULT, NAMES, calibrated_as
from sayso.evaluation.calibrating import Scored, fit
from sayso.evaluation.folder import Kind
from sayso.evaluation.phrases import Phrases
from sayso.training import fusion, paper_backgrounds, small_vad
from sayso.training.corpus import Corpus
from sayso.vad.small import FEATURES, FRAMES_MS, SHAPES
from sayso.weights import FOLDER

app = typer.Typer(help=__doc__, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.command("backgrounds")
def train_backgrounds(corpus: Path, out: Path = FOLDER) -> None:
    """Train a background model for each set of features."""
    arrays = paper_backgrounds.train(Corpus(corpus), np.random.default_rng(1))
    np.savez(out / backgrounds.FILE, allow_pickle=False, **arrays)


@app.command("calibrations")
def train_calibrations(folders: list[Path], out: Path = FOLDER) -> None:
    """Fit each engine's calibration, for the default's false-accept rate, on folders of trials."""
    heard, calibrations = [Phrases.read(folder) for folder in folders], {}
    for name in dict.fromkeys(calibrated_as(name) for name in NAMES if name != DEFAULT):
        matcher = catalogue.matcher(name)
        start = fusion.blank(matcher.model)
        scored = Scored.of([phrases.enrol(Engine(matcher, start)).results() for phrases in heard])
        found = fit(scored, start, matcher.terms, fusion.FAR)
        calibrations[name] = found.calibration
        counts = ("{} of {} {} calls".format(*found.accepted[kind], kind) for kind in (Kind.TARGET, Kind.IMPOSTOR))
        print(f"{name} accepts {' and '.join(counts)}", flush=True)
    (out / catalogue.PAPER_CALIBRATIONS).write_bytes(msgspec.json.encode(calibrations) + b"\n")


@app.command("vad")
def train_vad(
    corpus: Path,
    features: str = "smfs-zcr",
    shape: str = "5x1",
    frame_ms: int = 46,
    epochs: int = small_vad.EPOCHS,
    out: Path = FOLDER / "small-vad.json",
) -> None:
    """Train a small VAD network. The path of its .json file serves as its name."""
    for given, choices in ((features, FEATURES), (shape, SHAPES), (frame_ms, FRAMES_MS)):
        if given not in choices:
            raise typer.BadParameter(f"{given} is not one of {', '.join(map(str, choices))}")
    seen = small_vad.examples(small_vad.labelled_calls(Corpus(corpus), np.random.default_rng(1)), features, frame_ms)
    out.write_bytes(msgspec.json.encode(small_vad.train(seen, features, frame_ms, shape, max(1, epochs))) + b"\n")


if __name__ == "__main__":
    app()

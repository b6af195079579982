"""`python -m sayso.training`: make the shipped weights again. docs/training.md gives the order and the times."""

import logging
import shutil
from pathlib import Path

import numpy as np
import torch
import typer
from joblib import Parallel, delayed

from sayso.engines.catalogue import DEFAULT, write_calibration
from sayso.training import background, bank, fusion, likeness, sound, vad, voice
from sayso.training.corpus import Corpus
from sayso.training.fitting import export
from sayso.weights import FOLDER

app = typer.Typer(help=__doc__, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _seeded() -> np.random.Generator:
    torch.manual_seed(1)
    return np.random.default_rng(1)


def _open_bank(corpus: Path, work: Path) -> tuple[bank.Bank, np.random.Generator]:
    rng = _seeded()
    return bank.Bank(Corpus(corpus), work, rng), rng


def _export(network: torch.nn.Module, frames: bank.Bank, path: Path) -> None:
    export(network, voice.Crops(frames, np.random.default_rng(2)).draw(200, 200)[0], path)


@app.command("bank")
def render_bank(corpus: Path, work: Path) -> None:
    """Render the corpus over simulated lines into the folder WORK (6 GB)."""
    work.mkdir(parents=True, exist_ok=True)
    Parallel(2)(delayed(bank.render)(Corpus(corpus), work, speed) for speed in range(len(bank.SPEEDS)))


@app.command("vad")
def train_vad(corpus: Path, steps: int = 6000, out: Path = FOLDER) -> None:
    """Train the voice-activity detector."""
    np.savez(out / "vad.npz", allow_pickle=False, **vad.train(Corpus(corpus), _seeded(), steps)._asdict())


@app.command("background")
def train_background(corpus: Path, work: Path, out: Path = FOLDER) -> None:
    """Train the HMMs' background model."""
    np.savez(out / "background.npz", allow_pickle=False, **background.train(*_open_bank(corpus, work)))


@app.command("sound")
def train_sound(corpus: Path, work: Path, steps: int = 6000, out: Path = FOLDER) -> None:
    """Train the sound network."""
    frames, rng = _open_bank(corpus, work)
    _export(sound.train(frames, rng, steps), frames, work / "sound.onnx")
    shutil.copyfile(work / "sound.onnx", out / "sound.onnx")


@app.command("trunk")
def train_trunk(corpus: Path, work: Path, steps: int = 15000) -> None:
    """Train the voice network and its embedding, into WORK."""
    torch.save(voice.train(*_open_bank(corpus, work), steps).state_dict(), work / "trunk.pt")


@app.command("voice")
def train_voice(corpus: Path, work: Path, steps: int = 300, out: Path = FOLDER) -> None:
    """Add the last layer to the trunk. It needs the `sound` and `trunk` steps."""
    frames, rng = _open_bank(corpus, work)
    trunk = voice.VoiceNetwork()
    trunk.load_state_dict(torch.load(work / "trunk.pt"))
    _export(trunk, frames, work / "trunk.onnx")
    words = likeness.lay_out_words(frames, rng, work / "trunk.onnx", work / "sound.onnx")
    _export(torch.nn.Sequential(trunk, likeness.train(words, rng, steps)), frames, out / "voice.onnx")


@app.command("fusion")
def train_fusion(folders: list[Path], out: Path = FOLDER) -> None:
    """Fit the default calibration to the package's weights, on folders of trials."""
    write_calibration(fusion.train(fusion.score(folders)), out / f"{DEFAULT}.json")


if __name__ == "__main__":
    logging.basicConfig(level=logging.ERROR, format="%(asctime)s %(message)s")
    logging.getLogger("sayso").setLevel(logging.INFO)
    app()

"""Somebody else's speaker network: a WeSpeaker or 3D-Speaker ONNX model over Kaldi's 80-band filterbank."""

import hashlib
import shutil
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import soxr

from sayso.audio.clock import RATE
from sayso.features.cepstra import normalise, unit_length
from sayso.features.networks import open_session
from sayso.schemas.arrays import Floats, Ints
from sayso.schemas.errors import BadInputError

_RATE = 16000
_BANDS = 80
_NEEDS_EXTRA = "your own network needs the byo extra: pip install '.[byo]' in Sayso's folder"


class GuestNetwork:
    def __init__(self, path: Path) -> None:
        self.path = path

    @classmethod
    def install(cls, source: str, folder: Path) -> "GuestNetwork":
        """Check a model from a path or a Hugging Face id, and copy it into `folder` under the hash of its bytes."""
        original = Path(source).expanduser()
        if not original.is_file():
            original = _download(source)
        cls(original).embed(np.random.default_rng(0).integers(-999, 999, RATE))
        with original.open("rb") as file:
            installed = folder / f"{hashlib.file_digest(file, 'sha256').hexdigest()[:12]}.onnx"
        folder.mkdir(parents=True, exist_ok=True)
        if not installed.exists():
            Path(shutil.copyfile(original, installed.with_suffix(".part"))).replace(installed)
        return cls(installed)

    @cached_property
    def _session(self) -> Any:
        try:
            session = open_session(self.path)
        except Exception as error:  # ONNX Runtime's errors share no other base
            raise BadInputError(f"{self.path}: not an ONNX model that can be loaded") from error
        if [(len(given.shape), given.shape[-1:]) for given in session.get_inputs()] != [(3, [_BANDS])]:
            raise BadInputError(
                f"{self.path}: a speaker network must have one input, of shape (batch, frames, {_BANDS})"
            )
        return session

    def embed(self, pcm: Ints) -> Floats:
        try:
            import kaldi_native_fbank as kaldi
        except ImportError as error:
            raise BadInputError(_NEEDS_EXTRA) from error
        options = kaldi.FbankOptions()
        options.frame_opts.dither, options.mel_opts.num_bins = 0, _BANDS
        bank = kaldi.OnlineFbank(options)
        long_enough = np.resize(pcm, max(len(pcm), RATE // 3)).astype(np.float32)
        bank.accept_waveform(_RATE, soxr.resample(long_enough, RATE, _RATE))
        frames = normalise(np.array([bank.get_frame(index) for index in range(bank.num_frames_ready)]))
        return unit_length(self._session.run(None, {self._session.get_inputs()[0].name: frames[None]})[0].ravel())


def _download(source: str) -> Path:
    """`owner/name`, or `owner/name/file.onnx` where the repository holds several models."""
    owner, name, file = [*source.split("/", 2), "", ""][:3]
    if not (owner[:1].isalnum() and name) or name.endswith(".onnx"):
        raise BadInputError(f"{source}: no such file, and not a Hugging Face id such as owner/name")
    try:
        import huggingface_hub as hub
    except ImportError as error:
        raise BadInputError(_NEEDS_EXTRA) from error
    try:
        files = (
            [file] if file else [found for found in hub.list_repo_files(f"{owner}/{name}") if found.endswith(".onnx")]
        )
        if len(files) == 1:
            return Path(hub.hf_hub_download(f"{owner}/{name}", files[0]))
    except Exception as error:  # the hub's own, and those of whichever HTTP library it uses
        raise BadInputError(
            f"{source}: no such file, and Hugging Face did not give it ({type(error).__name__})"
        ) from error
    raise BadInputError(f"{source} holds {len(files)} ONNX files; name one as {source}/FILE: {', '.join(files[:10])}")

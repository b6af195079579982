"""Engines by name, each with the user's own calibration if there is one."""

from pathlib import Path
from typing import Any

import msgspec

from sayso.decision.calibration import Calibration
from sayso.engines.default import DefaultMatcher
from sayso.engines.engine import Engine
from sayso.engines.matcher import Matcher
from sayso.engines.names import COMMON, MOMENTS, RECIPES, SDFCC, calibrated_as
from sayso.engines.names import DEFAULT as DEFAULT
from sayso.engines.names import NAMES as NAMES
from sayso.features.guest import GuestNetwork
from sayso.schemas.errors import BadInputError
from sayso.weights import FOLDER

PAPER_CALIBRATIONS = "papers.json"

_CHOICES = (
    f"{', '.join((DEFAULT, *MOMENTS))}; or {', '.join((*COMMON, 'sdfcc', *SDFCC))}, "
    "which take -s3, -s5 or -s7 for the number of states"
)


def check_name(name: str) -> str:
    if name not in NAMES:
        raise BadInputError(f"there is no engine {name!r}; choose from {_CHOICES}")
    return name


def read_calibration(path: Path) -> Calibration:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Calibration)
    except msgspec.DecodeError as error:
        raise BadInputError(f"{path}: not a calibration ({error})") from error


def write_calibration(calibration: Calibration, path: Path) -> None:
    path.parent.mkdir(exist_ok=True)
    draft = path.with_suffix(".part")  # a worker that starts meanwhile must never read half a file
    draft.write_bytes(msgspec.json.format(msgspec.json.encode(calibration)) + b"\n")
    draft.replace(path)


class Engines:
    """`home` is where `sayso calibrate` keeps its results; without one, the shipped calibrations are used."""

    def __init__(self, home: Path | None = None) -> None:
        self._home = home
        self._engines: dict[str, Engine] = {}

    def __getitem__(self, name: str) -> Engine:
        if name not in self._engines:
            self._engines[name] = self._open(check_name(name))
        return self._engines[name]

    def _open(self, name: str) -> Engine:
        if self._home is None or not (path := calibration_path(self._home, name)).exists():
            return shipped(name)
        calibration = read_calibration(path)
        guest = GuestNetwork(networks_folder(self._home) / calibration.guest) if calibration.guest else None
        engine = Engine(matcher(name, guest), calibration)
        if calibration.model != engine.model:
            raise BadInputError(f"{path} was fitted for another model; run sayso calibrate again, or delete that file")
        return engine


def shipped(name: str, guest: GuestNetwork | None = None) -> Engine:
    """An engine with the calibration that it ships with, in which a `guest` has no weight yet."""
    chosen = matcher(name, guest)
    if name != DEFAULT:
        calibrations = msgspec.json.decode((FOLDER / PAPER_CALIBRATIONS).read_bytes(), type=dict[str, Calibration])
        return Engine(chosen, calibrations[calibrated_as(name)])
    calibration = read_calibration(FOLDER / f"{name}.json")
    if guest:
        calibration = msgspec.structs.replace(calibration, model=chosen.model, guest=guest.path.name)
    return Engine(chosen, calibration)


def matcher(name: str, guest: GuestNetwork | None = None) -> Matcher[Any]:
    """The papers' matchers are imported only when chosen, to keep the default's start quick."""
    if check_name(name) == DEFAULT:
        return DefaultMatcher(guest)
    if guest:
        raise BadInputError(f"only the {DEFAULT} engine can fuse in your own network")
    if name in MOMENTS:
        from sayso.engines.naseer import MomentsMatcher

        return MomentsMatcher(name)
    from sayso.engines.orsag import CommonMatcher, SdfccMatcher

    return (SdfccMatcher if RECIPES[name].features in SDFCC else CommonMatcher)(name, RECIPES[name])


def calibration_path(home: Path, name: str) -> Path:
    return home / "calibrations" / f"{check_name(name)}.json"


def networks_folder(home: Path) -> Path:
    return home / "networks"

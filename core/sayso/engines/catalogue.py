"""Engines by name, each with the user's own calibration if there is one."""

from pathlib import Path

import msgspec

from sayso.decision.calibration import Calibration
from sayso.engines.default import DefaultMatcher
from sayso.engines.engine import Engine
from sayso.engines.names import DEFAULT as DEFAULT
from sayso.engines.names import NAMES as NAMES
from sayso.features.guest import GuestNetwork
from sayso.schemas.errors import BadInputError
from sayso.weights import FOLDER

_MATCHERS = {DEFAULT: DefaultMatcher}


def check_name(name: str) -> str:
    if name not in NAMES:
        raise BadInputError(f"there is no engine {name!r}; choose from {', '.join(_MATCHERS)}")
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
        engine = Engine(_MATCHERS[name](guest), calibration)
        if calibration.model != engine.model:
            raise BadInputError(f"{path} was fitted for another model; run sayso calibrate again, or delete that file")
        return engine


def shipped(name: str, guest: GuestNetwork | None = None) -> Engine:
    """An engine with the calibration that it ships with, in which a `guest` has no weight yet."""
    matcher, calibration = _MATCHERS[check_name(name)](guest), read_calibration(FOLDER / f"{name}.json")
    if guest:
        calibration = msgspec.structs.replace(calibration, model=matcher.model, guest=guest.path.name)
    return Engine(matcher, calibration)


def calibration_path(home: Path, name: str) -> Path:
    return home / "calibrations" / f"{check_name(name)}.json"


def networks_folder(home: Path) -> Path:
    return home / "networks"

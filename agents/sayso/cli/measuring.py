"""`sayso evaluate`, `sayso calibrate` and `sayso train-policy`."""

from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from sayso.cli.common import Channel, EngineName
from sayso.schemas.errors import BadInputError

if TYPE_CHECKING:
    from sayso.evaluation.rates import Estimate
    from sayso.evaluation.summary import Summary

T = TypeVar("T")
Jobs = Annotated[int | None, typer.Option(min=1, help="Processes to use; by default, one for each core.")]
Vad = Annotated[str | None, typer.Option(help="The voice-activity detector; by default, that of SAYSO_VAD.")]


class Threshold(StrEnum):
    FAR = "far"
    EER = "eer"
    OER = "oer"


def evaluate(
    folder: Annotated[Path, typer.Argument(help="Holds enroll.csv and trials.csv.")],
    out: Annotated[Path, typer.Option(help="Where to write scores.csv, endpoints.csv and report.html.")],
    engine: EngineName = "default",
    vad: Vad = None,
    jobs: Jobs = None,
    channel: Channel = None,
) -> None:
    """Score a folder of trials and report the error rates."""
    from sayso.engines.catalogue import Engines
    from sayso.evaluation.folder import Folder
    from sayso.evaluation.report import write_evaluation
    from sayso.evaluation.scoring import score_folder
    from sayso.settings import Settings

    chosen, trials = Engines(Settings().home.expanduser())[engine], Folder.read(folder)
    out.mkdir(parents=True, exist_ok=True)
    _print_summary(write_evaluation(score_folder(trials, chosen, jobs or -1, channel, _track, vad=_chosen(vad)), out))
    print(f"Report: {out / 'report.html'}")


def calibrate(
    folders: Annotated[list[Path], typer.Argument(metavar="FOLDER...", help="Each holds enroll.csv and trials.csv.")],
    far: Annotated[
        float | None,
        typer.Option(help="The share of impostors' calls to accept, of three tries each; by default, 0.001."),
    ] = None,
    threshold: Annotated[
        Threshold,
        typer.Option(help="Set it for --far, or where the two errors are equal (eer) or their sum is least (oer)."),
    ] = Threshold.FAR,
    margin: Annotated[float, typer.Option(min=0, help="Added to the threshold, for callers unlike these.")] = 0,
    network: Annotated[
        str | None, typer.Option(help="A WeSpeaker or 3D-Speaker ONNX model to fuse in: a path or a Hugging Face id.")
    ] = None,
    engine: EngineName = "default",
    vad: Vad = None,
    jobs: Jobs = None,
    channel: Channel = None,
) -> None:
    """Refit the fusion and the threshold on your own labelled calls, and use them from now on."""
    from sayso.engines import catalogue
    from sayso.evaluation.calibrating import Aim, Scored, fit
    from sayso.evaluation.folder import Folder
    from sayso.evaluation.scoring import score_folder
    from sayso.features.guest import GuestNetwork
    from sayso.settings import Settings

    if far is not None and threshold is not Threshold.FAR:
        raise BadInputError(f"--threshold {threshold} decides the false-accept rate, so leave out --far")
    home, lists = Settings().state_folder(), [Folder.read(folder) for folder in folders]
    guest = GuestNetwork.install(network, catalogue.networks_folder(home)) if network else None
    start = catalogue.shipped(engine, guest)
    scored = Scored.of([score_folder(trials, start, jobs or -1, channel, _track, vad=_chosen(vad)) for trials in lists])
    aims: dict[Threshold, Aim] = {
        Threshold.FAR: 0.001 if far is None else far,
        Threshold.EER: "eer",
        Threshold.OER: "oer",
    }
    found = fit(scored, start.calibration, start.matcher.terms, aims[threshold], margin)
    path = catalogue.calibration_path(home, engine)
    catalogue.write_calibration(found.calibration, path)
    print(
        f"Threshold {found.calibration.threshold:.2f}, for a false-accept rate of {found.calibration.far:.3g} per call."
    )
    for kind, (accepted, calls) in found.accepted.items():
        print(
            f"Held out, {accepted} of {calls} {kind} calls were accepted within three tries ({accepted / calls:.2%})."
        )
    print(f"Saved as {path}. Restart any workers; delete the file to undo this.")


def train_policy(
    attempts: Annotated[Path, typer.Argument(help="A CSV file: genuine, voice, voice_score, and the other factors.")],
    out: Annotated[Path, typer.Option(help="Where to write the policy.")],
    threshold: Annotated[float, typer.Option(help="The log-odds of a genuine caller that an accept needs.")] = 3,
    require: Annotated[
        list[str] | None, typer.Option(help="A factor that must pass, whatever the network says.")
    ] = None,
) -> None:
    """Train a small network that joins the voice with other factors."""
    import msgspec

    from sayso.evaluation import policies

    trained = policies.train_policy(policies.read_attempts(attempts), threshold, tuple(require or ()))
    out.write_bytes(msgspec.json.encode(trained.policy) + b"\n")
    for kind, (accepted, count) in (("genuine", trained.genuine), ("impostor", trained.impostor)):
        print(f"Held out, {accepted} of {count} {kind} attempts were accepted ({accepted / count:.2%}).")
    print(f"Saved as {out}.")


def _chosen(vad: str | None) -> str:
    from sayso.settings import Settings
    from sayso.vad.detectors import DEFAULT

    return vad or getattr(Settings(), "vad", None) or DEFAULT


def _track(items: Iterable[T], total: int, label: str) -> Iterable[T]:
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    return track(items, label, total, console=console, transient=True, disable=not console.is_terminal)


def _print_summary(summary: "Summary") -> None:
    def cell(estimate: "Estimate | None", style: str) -> str:
        return format(estimate.value, style) if estimate else ""

    if summary.kinds:
        print(f"{'kind':<16}{'trials':>8}{'accepted':>10}{'EER':>8}{'minDCF':>8}")
    for kind, row in summary.kinds.items():
        eer, min_dcf = cell(row.eer, ".2%"), cell(row.min_dcf, ".3f")
        print(f"{kind:<16}{row.trials:>8}{row.accepted.value:>10.2%}{eer:>8}{min_dcf:>8}")
    print(f"Failures to enrol: {summary.failures_to_enrol.total()}; to acquire: {summary.failures_to_acquire.total()}")

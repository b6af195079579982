"""Options and output that several commands share."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import msgspec
import typer

from sayso.schemas.outcomes import Enrolment, Reason, Verdict

if TYPE_CHECKING:
    from sayso.store.store import Store

SpeakerId = Annotated[str, typer.Argument(metavar="SPEAKER", help="The bank's id for the customer.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Channel = Annotated[int | None, typer.Option(min=1, help="The caller's channel in a stereo file; 1 is the left.")]
EngineName = Annotated[str, typer.Option("--engine", help="The engine to use.")]
Replace = Annotated[bool, typer.Option("--replace", help="Replace an earlier enrolment.")]


@contextmanager
def opened_store() -> Iterator["Store"]:
    from sayso.settings import Settings
    from sayso.store.store import Store

    with closing(Store(Settings())) as store:
        yield store


def unknown(text: str) -> NoReturn:
    typer.echo(f"sayso: {text}", err=True)
    raise typer.Exit(1)


def report_enrolment(result: Enrolment, audio: Sequence[Path], done: str, as_json: bool) -> NoReturn:
    if as_json:
        print_json(result)
    elif result.enrolled:
        print(f"{done} {result.speaker} from {len(audio)} takes")
    elif result.problems:
        print(f"not {done}:", "; ".join(f"{audio[problem.take - 1]}: {problem}" for problem in result.problems))
    else:
        print(
            f"not {done}: {result.reason}", *["(--replace enrols again)"] * (result.reason is Reason.ALREADY_ENROLLED)
        )
    raise typer.Exit(0 if result.enrolled else 1)


def print_json(value: object) -> None:
    print(msgspec.json.encode(value).decode())


def describe(decision: Verdict) -> str:
    text = f"{decision.outcome}: {decision.reason}" if decision.reason else str(decision.outcome)
    return (
        text if decision.score is None else f"{text} (score {decision.score:.2f}, threshold {decision.threshold:.2f})"
    )

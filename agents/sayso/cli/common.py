"""Options and output that several commands share."""

from typing import Annotated

import msgspec
import typer

from sayso.schemas.outcomes import Decision

SpeakerId = Annotated[str, typer.Argument(metavar="SPEAKER", help="The bank's id for the customer.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Channel = Annotated[int | None, typer.Option(min=1, help="The caller's channel in a stereo file; 1 is the left.")]
EngineName = Annotated[str, typer.Option("--engine", help="The engine to use.")]


def print_json(value: object) -> None:
    print(msgspec.json.encode(value).decode())


def describe(decision: Decision) -> str:
    text = f"{decision.outcome}: {decision.reason}" if decision.reason else str(decision.outcome)
    return (
        text if decision.score is None else f"{text} (score {decision.score:.2f}, threshold {decision.threshold:.2f})"
    )

"""`sayso enroll` and `sayso verify`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from sayso.cli.common import AsJson, Channel, EngineName, SpeakerId, describe, print_json
from sayso.schemas.outcomes import Reason


def enroll(
    speaker: SpeakerId,
    audio: Annotated[list[Path], typer.Argument(help="Three to ten takes of one passphrase.")],
    replace: Annotated[bool, typer.Option("--replace", help="Replace an earlier enrolment.")] = False,
    engine: EngineName = "default",
    channel: Channel = None,
    as_json: AsJson = False,
) -> None:
    """Enrol a speaker. Exits 0 if enrolled, 1 if refused."""
    from sayso.client import Sayso

    with Sayso() as sayso:
        result = sayso.enroll(speaker, audio, replace=replace, engine=engine, channel=channel)
    if as_json:
        print_json(result)
    elif result.enrolled:
        print(f"enrolled {result.speaker} from {len(audio)} takes")
    elif result.problems:
        print("not enrolled:", "; ".join(f"{audio[problem.take - 1]}: {problem}" for problem in result.problems))
    else:
        print(
            f"not enrolled: {result.reason}", *["(--replace enrols again)"] * (result.reason is Reason.ALREADY_ENROLLED)
        )
    raise typer.Exit(0 if result.enrolled else 1)


def verify(
    speaker: SpeakerId,
    audio: Annotated[Path, typer.Argument(help="The caller saying the passphrase; - reads standard input.")],
    call: Annotated[str | None, typer.Option(help="The call's id. Its tries add up their evidence.")] = None,
    engine: Annotated[str | None, typer.Option(help="Refuse a speaker enrolled with another engine.")] = None,
    channel: Channel = None,
    as_json: AsJson = False,
) -> None:
    """Verify a caller. Exits 0 on accept, 1 on any other outcome, 2 on an error."""
    from sayso.client import Sayso

    source = sys.stdin.buffer.read() if str(audio) == "-" else audio
    with Sayso() as sayso:
        decision = sayso.verify(speaker, source, call_id=call, engine=engine, channel=channel)
    if as_json:
        print_json(decision)
    else:
        print(describe(decision))
    raise typer.Exit(0 if decision.accepted else 1)

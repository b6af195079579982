"""`sayso enroll`, `sayso verify` and `sayso identify`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from sayso.cli.common import AsJson, Channel, EngineName, Replace, SpeakerId, describe, print_json, report_enrolment
from sayso.schemas.factors import parse_factors
from sayso.schemas.outcomes import Reason

Try = Annotated[Path, typer.Argument(help="The caller saying the passphrase; - reads standard input.")]


def enroll(
    speaker: SpeakerId,
    audio: Annotated[list[Path], typer.Argument(help="Three to ten takes of one passphrase.")],
    replace: Replace = False,
    consent: Annotated[str | None, typer.Option(help="Your reference for the customer's consent.")] = None,
    phrase: Annotated[str | None, typer.Option(help="A label shared by all who say this phrase.")] = None,
    engine: EngineName = "default",
    channel: Channel = None,
    as_json: AsJson = False,
) -> None:
    """Enrol a speaker. Exits 0 if enrolled, 1 if refused."""
    from sayso.client import Sayso

    takes = [_source(take) for take in audio]
    with Sayso(warm=False) as sayso:
        result = sayso.enroll(
            speaker, takes, replace=replace, engine=engine, consent=consent, phrase=phrase, channel=channel
        )
    report_enrolment(result, audio, "enrolled", as_json)


def verify(
    speaker: SpeakerId,
    audio: Try,
    call: Annotated[str | None, typer.Option(help="The call's id. Its tries add up their evidence.")] = None,
    factor: Annotated[list[str] | None, typer.Option(help="Another factor's result, such as pin:pass.")] = None,
    engine: Annotated[str | None, typer.Option(help="Refuse a speaker enrolled with another engine.")] = None,
    channel: Channel = None,
    as_json: AsJson = False,
) -> None:
    """Verify a caller. Exits 0 on accept, 1 on any other outcome, 2 on an error."""
    from sayso.client import Sayso

    source, factors = _source(audio), parse_factors(factor or ())
    with Sayso(warm=False) as sayso:
        decision = sayso.verify(speaker, source, call_id=call, factors=factors, engine=engine, channel=channel)
    if as_json:
        print_json(decision)
    else:
        print(describe(decision))
    raise typer.Exit(0 if decision.accepted else 1)


def identify(audio: Try, engine: EngineName = "default", channel: Channel = None, as_json: AsJson = False) -> None:
    """Find who is speaking among everybody enrolled. Exits 0 on a match, 1 otherwise."""
    from sayso.client import Sayso

    source = _source(audio)
    with Sayso(warm=False) as sayso:
        found = sayso.identify(source, engine=engine, channel=channel)
    if as_json:
        print_json(found)
    elif not found.accepted:
        print("unknown" if found.reason is Reason.UNKNOWN else describe(found))
    else:
        print(f"{found.speaker} (score {found.score:.2f}, threshold {found.threshold:.2f})")
        for match in found.matches[1:]:
            print(f"then {match.speaker} (score {match.score:.2f})")
    raise typer.Exit(0 if found.accepted else 1)


def _source(audio: Path) -> Path | bytes:
    return sys.stdin.buffer.read() if str(audio) == "-" else audio

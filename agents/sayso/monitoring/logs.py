"""One JSON object a line, on standard error. No audio, feature, key or token is ever logged."""

import logging

from sayso.schemas.messages import Attempt


def start(level: str) -> None:
    from pythonjsonlogger.msgspec import MsgspecFormatter

    handler = logging.StreamHandler()
    names = {"levelname": "level", "name": "logger"}
    handler.setFormatter(MsgspecFormatter("%(levelname)s %(name)s %(message)s", rename_fields=names, timestamp=True))
    logging.basicConfig(handlers=[handler])
    logging.captureWarnings(True)
    logging.getLogger("sayso").setLevel(level)


def about(attempt: Attempt, **more: object) -> dict[str, object]:
    """For `extra`: what lets one call be followed through every stage."""
    return {"call_id": attempt.call_id, "attempt_id": attempt.id, **more}

"""Posting each answer to the operator's address, signed as the Standard Webhooks specification says."""

import asyncio
import base64
import hmac
import logging
import time
from contextlib import suppress

import aiohttp

from sayso.agents.wiring import Wiring
from sayso.monitoring import metrics
from sayso.schemas.errors import BadInputError
from sayso.settings import Settings
from sayso.store.database import Row
from sayso.store.outbox import MOST_TRIES

log = logging.getLogger(__name__)

_AT_ONCE = 50
_PATIENCE = aiohttp.ClientTimeout(total=5)
_SHORTEST_SECRET = 24


def attach(wiring: Wiring) -> None:
    if (url := wiring.settings.webhook_url) is None:
        return
    secret, outbox = _secret(wiring.settings), wiring.store.outbox

    async def deliver(http: aiohttp.ClientSession, row: Row) -> bool:
        """Whether it need not be tried again."""
        now, body = str(int(time.time())), row.answer.encode()
        signature = base64.b64encode(hmac.digest(secret, f"{row.attempt}.{now}.".encode() + body, "sha256")).decode()
        headers = {"webhook-id": row.attempt, "webhook-timestamp": now, "webhook-signature": f"v1,{signature}"}
        try:
            # A redirect would let the receiver choose an address that the operator did not.
            async with http.post(url, data=body, headers=headers, allow_redirects=False) as reply:
                fault = None if 200 <= reply.status < 300 else f"status {reply.status}"
        except (aiohttp.ClientError, TimeoutError) as error:
            fault = type(error).__name__  # its text may hold the address, and so a password
        result = "delivered" if fault is None else "failed" if row.tries + 1 < MOST_TRIES else "abandoned"
        metrics.WEBHOOKS.labels(result).inc()
        if fault:
            log.warning("webhook delivery %s: %s", result, fault, extra={"attempt_id": row.attempt})
        return result != "failed"

    async def call_webhook() -> None:
        if not (rows := await asyncio.to_thread(outbox.lease, _AT_ONCE)):
            return
        async with aiohttp.ClientSession(timeout=_PATIENCE, headers={"Content-Type": "application/json"}) as http:
            while rows:
                over = await asyncio.gather(*(deliver(http, row) for row in rows))
                await asyncio.to_thread(
                    outbox.done, [row.attempt for row, done in zip(rows, over, strict=True) if done]
                )
                rows = await asyncio.to_thread(outbox.lease, _AT_ONCE)

    wiring.every(0.2, call_webhook)


def _secret(settings: Settings) -> bytes:
    text = settings.webhook_secret.get_secret_value() if settings.webhook_secret else ""
    with suppress(ValueError):
        if len(secret := base64.b64decode(text.removeprefix("whsec_"), validate=True)) >= _SHORTEST_SECRET:
            return secret
    raise BadInputError("SAYSO_WEBHOOK_URL needs a SAYSO_WEBHOOK_SECRET, as `openssl rand -base64 32` prints")

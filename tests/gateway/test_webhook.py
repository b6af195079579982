import asyncio
import base64

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server
from standardwebhooks import Webhook

from sayso.remote import AsyncClient, BadInputError
from tests.agents.cluster import KEY
from tests.material import GENUINE, TAKES

SECRET = "whsec_" + base64.b64encode(bytes(range(32))).decode()


async def test_every_answer_reaches_the_webhook_signed_even_if_it_fails_at_first(open_gateway, monkeypatch):
    monkeypatch.setattr("sayso.store.outbox._FIRST_WAIT_S", 1)
    received, refused, strays = asyncio.Queue(), set(), []

    async def hook(request):
        answer = Webhook(SECRET).verify(await request.read(), dict(request.headers))
        if answer["attempt_id"] not in refused:
            refused.add(answer["attempt_id"])
            raise web.HTTPTemporaryRedirect("/elsewhere")
        received.put_nowait(answer)
        return web.Response()

    async def elsewhere(request):
        strays.append(request)
        return web.Response()

    app = web.Application()
    app.add_routes([web.post("/hook", hook), web.post("/elsewhere", elsewhere)])
    async with (
        Server(app) as receiver,
        open_gateway(webhook_url=str(receiver.make_url("/hook")), webhook_secret=SECRET) as gateway,
        AsyncClient(gateway.url, KEY) as client,
        asyncio.timeout(60),
    ):
        given = [
            await client.enroll("ann", TAKES),
            await client.verify("ann", GENUINE),
            await client.verify("bob", GENUINE),
        ]
        heard = [await received.get() for _ in given]
    assert {(one["attempt_id"], one["reason"]) for one in heard} == {(one.attempt_id, one.reason) for one in given}
    assert strays == []


async def test_a_webhook_is_never_sent_unsigned(open_gateway):
    with pytest.raises(BadInputError, match="SAYSO_WEBHOOK_SECRET"):
        async with open_gateway(webhook_url="http://127.0.0.1:1/"):
            pass

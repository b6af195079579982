import uuid
from contextlib import asynccontextmanager

import aiohttp
import pytest

from sayso.gateway.server import running
from sayso.remote import AsyncClient
from sayso.settings import Settings
from tests.agents.cluster import KEY
from tests.material import TAKES

TWILIO = {"public_url": "https://voice.bank.example/sayso", "twilio_auth_token": "a-twilio-token"}


@pytest.fixture
def open_gateway(tmp_path):
    """A gateway in this process, on real sockets. By default it holds the agents too."""

    @asynccontextmanager
    async def opened(base=None, **changes):
        base = base.model_dump(exclude_unset=True) if base else {"home": tmp_path, "api_key": KEY}
        async with running(Settings(**base | {"port": 0, "audiosocket_port": 0, **TWILIO} | changes)) as started:
            yield started

    return opened


@pytest.fixture
def options():
    """Settings for `gateway`; a test gives its own with parametrize."""
    return {}


@pytest.fixture
async def gateway(open_gateway, options):
    async with open_gateway(**options) as started:
        yield started


@pytest.fixture
async def client(gateway):
    async with AsyncClient(gateway.url, KEY) as opened:
        yield opened


@pytest.fixture
async def http(gateway):
    async with aiohttp.ClientSession(gateway.url, headers={"Authorization": f"Bearer {KEY}"}) as session:
        yield session


@pytest.fixture
async def speaker(client):
    enrolment = await client.enroll(uuid.uuid4().hex, TAKES)
    assert enrolment.enrolled
    return enrolment.speaker

"""The recipes in deploy/recipes, with stand-ins for Twilio and Asterisk."""

import re
import runpy
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from aiohttp.test_utils import TestClient as Browser
from aiohttp.test_utils import TestServer as Server
from twilio.request_validator import RequestValidator

from tests.gateway import switches
from tests.gateway.conftest import TWILIO
from tests.material import GENUINE, IMPOSTOR, SILENCE, TAKES, hiss, pcm

RECIPES = Path(__file__).parents[2] / "deploy" / "recipes"
FLOW = "https://flow.bank.example"


def spoken(path):
    return np.concatenate([pcm(path), hiss(8 if path == SILENCE else 1)])


async def test_the_twilio_flow_enrols_prompts_again_and_verifies(gateway, client):
    application, secret = runpy.run_path(RECIPES / "twilio_flow.py")["application"], TWILIO["twilio_auth_token"]

    async def ring(call, speech, enrolling=False):
        """Follows the TwiML as Twilio would, and gives the last thing said to the caller."""
        async with Browser(Server(application(client, FLOW, TWILIO["public_url"], secret, enrolling))) as flow:
            assert (await flow.post("/", data={"CallSid": call})).status == 403
            url, form = f"{FLOW}/", {"CallSid": call}
            while url:
                signed = {"X-Twilio-Signature": RequestValidator(secret).compute_signature(url, form)}
                reply = await flow.post(url.removeprefix(FLOW), data=form, headers=signed)
                twiml, form = ElementTree.fromstring(await reply.text()), {"CallSid": call}
                url = twiml.findtext("Redirect")
                if (gather := twiml.find("Gather")) is not None:
                    url, form["Digits"] = gather.get("action"), "007"
                if (stream := twiml.find("Connect/Stream")) is not None:
                    assert stream.get("url") == switches.TWILIO_URL
                    await switches.twilio(gateway, stream.find("Parameter").get("value"), spoken(speech.pop(0)))
        assert speech == []
        return twiml.findtext("Say")

    assert "enrolled" in await ring("CA1", list(TAKES), enrolling=True)
    assert "verified" in await ring("CA2", [SILENCE, GENUINE])
    assert "another way" in await ring("CA3", [IMPOSTOR])


async def test_the_dialplans_requests_verify_a_caller(gateway, client, http):
    opening, fetching = re.findall(r"CURL\(\$\{SAYSO_URL\}(.*)\)\}\)$", (RECIPES / "extensions.conf").read_text(), re.M)
    for name, value in {"URIENCODE(${CUSTOMER})": "007", "PURPOSE": "verify", "URIENCODE(${UNIQUEID})": "17.3"}.items():
        opening = opening.replace(f"${{{name}}}", value)
    await client.enroll("007", TAKES)
    path, body = opening.split(",")
    session = await (await http.post(path, data=body)).json()
    await switches.audiosocket(gateway, session["token"], spoken(GENUINE))
    ended = await (await http.get(fetching.replace("${JSON_DECODE(SESSION,id)}", session["id"]))).json()
    assert (ended["outcome"], ended["call_id"]) == ("accept", "17.3")

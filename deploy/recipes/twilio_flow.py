"""A Twilio call flow that verifies the caller, or enrols one. docs/telephony.md says how to run it.

It needs SAYSO_API_KEY, SAYSO_PUBLIC_URL and SAYSO_TWILIO_AUTH_TOKEN, and FLOW_URL: its own public address.
"""

import os
from urllib.parse import urlencode

from aiohttp import web
from twilio.request_validator import RequestValidator
from twilio.twiml.voice_response import VoiceResponse

from sayso.remote import AsyncClient

MOST_PROMPTS = 5


def application(
    sayso: AsyncClient, flow_url: str, gateway_url: str, auth_token: str, enrolling: bool
) -> web.Application:
    async def step(request: web.Request) -> web.Response:
        form, twiml = await request.post(), VoiceResponse()
        signature = request.headers.get("X-Twilio-Signature", "")
        if not RequestValidator(auth_token).validate(flow_url + request.raw_path, form, signature):
            raise web.HTTPForbidden
        call, prompts = str(form["CallSid"]), int(request.query.get("prompts", 0))

        if "session" in request.query:  # the stream has closed, so the answer is there
            session = await sayso.session(request.query["session"], wait=5)
            if session.outcome == "retry" and prompts < MOST_PROMPTS:
                await prompt(twiml, session.speaker, call, prompts, "Please say it again.")
            elif session.outcome == "accept":
                twiml.say("You are enrolled." if enrolling else "Thank you. You are verified.")
            else:
                twiml.say("We will have to check who you are in another way.")
        elif "Digits" in form:
            await prompt(twiml, str(form["Digits"]), call, prompts, "Please say your passphrase.")
        else:
            twiml.gather(action=f"{flow_url}/").say("Key in your customer number, then the hash key.")
        return web.Response(text=str(twiml), content_type="text/xml")

    async def prompt(twiml: VoiceResponse, customer: str, call: str, prompts: int, words: str) -> None:
        # One try to a session, so that the flow can speak between tries. The call id joins them.
        session = await sayso.open_session(customer, purpose="enrol" if enrolling else "verify", call_id=call, tries=1)
        twiml.say(words)
        stream = twiml.connect().stream(url=gateway_url.replace("http", "ws", 1) + "/v1/twilio")
        stream.parameter(name="token", value=session.token)
        twiml.redirect(f"{flow_url}/?{urlencode({'session': session.id, 'prompts': prompts + 1})}")

    app = web.Application()
    app.add_routes([web.post("/", step)])
    return app


async def main() -> web.Application:
    sayso = await AsyncClient().__aenter__()
    flow_url, gateway_url = (os.environ[name].rstrip("/") for name in ("FLOW_URL", "SAYSO_PUBLIC_URL"))
    # A bank enrols only a caller whom it has checked in another way. FLOW_ENROL is for trying Sayso out.
    app = application(sayso, flow_url, gateway_url, os.environ["SAYSO_TWILIO_AUTH_TOKEN"], "FLOW_ENROL" in os.environ)
    app.on_cleanup.append(lambda _: sayso.__aexit__())
    return app


if __name__ == "__main__":
    web.run_app(main(), host="127.0.0.1", port=8480)

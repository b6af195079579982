"""The console in headless Chromium, with a file as its microphone."""

import re
from typing import NamedTuple

import aiohttp
import numpy as np
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server
from playwright.async_api import async_playwright, expect

from sayso.decision.guard import rate
from sayso.schemas.outcomes import Reason
from sayso.schemas.readings import Reading, Twins
from sayso.schemas.records import Role
from tests.agents.cluster import KEY
from tests.deploy.compose import program
from tests.material import GENUINE, IMPOSTOR, TAKES, file_bytes, hiss, pcm

MARKUP = "<img src=x onerror=alert(1)><b>&amp;"
PATIENCE_MS = 60_000

expect.set_options(timeout=PATIENCE_MS)


class Tab(NamedTuple):
    page: object
    errors: list[str]
    addresses: list[str]


@pytest.fixture
def chromium():
    return program("chromium", "chromium-browser")


@pytest.fixture
def microphone(tmp_path):
    """Chromium reads this file anew each time a page opens the microphone."""
    return tmp_path / "microphone.wav"


@pytest.fixture
async def tab(chromium, microphone, gateway):
    """No test may end with a script error, a CSP violation, or a key in an address."""
    fakes = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(
            executable_path=chromium, args=[*fakes, f"--use-file-for-fake-audio-capture={microphone}%noloop"]
        )
        page, errors, addresses = opened = Tab(await browser.new_page(), [], [])
        page.set_default_timeout(PATIENCE_MS)
        page.on("console", lambda message: message.type in ("error", "warning") and errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        for kind in ("request", "websocket"):
            page.on(kind, lambda sent: addresses.append(sent.url))
        yield opened
        await browser.close()
    assert [error for error in errors if not error.startswith("Failed to load resource")] == []
    assert not any(KEY in address for address in addresses)


@pytest.fixture
async def proxy(gateway):
    """Serves the gateway under /voice, and nothing else."""

    async def forward(request):
        path, headers = request.raw_path.removeprefix("/voice"), request.headers
        async with http.get(path, headers=headers, allow_redirects=False) as reply:
            return web.Response(body=await reply.read(), status=reply.status, headers=reply.headers)

    app = web.Application()
    app.router.add_get("/voice/{rest:.*}", forward)
    async with aiohttp.ClientSession(gateway.url) as http, Server(app) as server:
        yield server


async def sign_in(page, key=KEY):
    await page.get_by_label("API key").fill(key)
    await page.keyboard.press("Enter")


def figure(page, name):
    return page.locator(f"dt:text-is('{name}') + dd:visible")


async def test_a_voice_enrols_and_verifies_through_the_microphone_and_the_dashboard_moves(
    tab, gateway, client, microphone, monkeypatch
):
    monkeypatch.setattr("sayso.gateway.tries._STALL_S", 60)  # a starved browser is not a line that went silent
    page = tab.page

    async def speak(clip, button, verdict):
        microphone.write_bytes(file_bytes(np.concatenate([pcm(clip), hiss(2)])))
        await page.get_by_role("button", name=button).click()
        await expect(page.locator("#verdict dl")).to_be_visible()
        assert re.search(verdict, await page.locator("#verdict").inner_text(), re.DOTALL)

    await page.goto(gateway.url)
    await sign_in(page)
    await expect(figure(page, "Verifications")).to_have_text("0")
    await expect(figure(page, "Median latency")).not_to_have_text(re.compile(r"\d"))
    await expect(figure(page, "False-accept rate")).to_have_text("No trials yet")

    await page.get_by_role("link", name="Microphone").click()
    await page.get_by_role("textbox", name="Speaker id").fill(MARKUP)
    await page.get_by_label("Consent reference").fill("form 17")
    await page.get_by_label("Phrase label").fill("garden")
    await speak(TAKES[0], "Record take 1", "Take kept.*2 more takes")
    await speak(TAKES[1], "Record take 2", "Take kept.*1 more take")
    await speak(TAKES[2], "Record take 3", "^Enrolled")
    enrolled = await client.speaker(MARKUP)
    assert (enrolled.status, enrolled.consent, enrolled.phrase) == ("enrolled", "form 17", "garden")

    await speak(GENUINE, "Record and verify", "^Accepted")
    decision = (await client.attempts(MARKUP)).items[0].answer
    await expect(figure(page, "Speaker")).to_have_text(MARKUP)
    assert float(await figure(page, "Score").inner_text()) == pytest.approx(decision.score, abs=0.051)
    endpoints = await page.locator("#waveform .strong").all_text_contents()
    drawn = [float(text.split()[1]) for text in endpoints]
    assert drawn == pytest.approx([decision.speech_start_s, decision.speech_end_s], abs=0.006)
    assert (await page.locator("#alignment .curve").get_attribute("d")).count("L") > 20

    await page.get_by_label("Enrol", exact=True).check()
    await speak(TAKES[0], "Record take 1", "Not enrolled.*already enrolled.*Replace")

    await page.get_by_role("link", name="Dashboard").click()
    await expect(figure(page, "Verifications")).to_have_text("1")
    await client.verify(MARKUP, IMPOSTOR)
    await expect(figure(page, "Verifications")).to_have_text("2")
    await expect(figure(page, "Median latency")).to_have_text(re.compile(r"\d m?s"))
    await expect(page.locator("#outcomes rect.solid")).to_have_count(2)
    newest = page.locator("#attempts tbody tr").first
    await expect(newest).to_contain_text(f"{MARKUP}RejectedThe voice does not match")
    await expect(page.locator("main img")).to_have_count(0)

    await newest.get_by_role("button", name="Fraudulent").press("Enter")
    await expect(newest.get_by_role("button", pressed=True)).to_have_text("Fraudulent")
    assert (await client.attempts(MARKUP)).items[0].genuine is False
    await expect(page.locator("[data-rate=feedback] .measured")).to_have_text("0%0% to 95%1 trial")

    await page.set_viewport_size({"width": 360, "height": 740})
    assert await page.evaluate("document.documentElement.scrollWidth") == 360
    assert tab.errors == []
    assert {address.split("/")[2] for address in tab.addresses} == {gateway.url.split("/")[2]}


async def test_a_key_that_is_wrong_too_weak_or_revoked_is_explained(tab, gateway, client):
    page, keys = tab.page, gateway.service.pipeline.store.api_keys
    reader, switch = keys.create("reader", [Role.READ_ONLY]), keys.create("switch", [Role.VERIFY])
    alert = page.get_by_role("alert")
    await client.verify("nobody", GENUINE)
    await page.goto(gateway.url)
    for wrong in ("wrong", "ключ"):
        await sign_in(page, wrong)
        await expect(alert).to_have_text("This API key is unknown or revoked.")

    await sign_in(page, switch)
    await expect(alert).to_contain_text("role read-only or admin")
    await page.get_by_role("button", name="Sign out").click()
    assert await page.evaluate("sessionStorage.length + localStorage.length") == 0

    await sign_in(page, reader)
    await page.get_by_role("button", name="Genuine").click()
    await expect(alert).to_contain_text("role admin")
    await expect(page.get_by_role("button", pressed=True)).to_have_count(0)
    await page.get_by_role("link", name="Microphone").click()
    await page.get_by_role("textbox", name="Speaker id").fill("nobody")
    await page.get_by_role("button", name="Record take 1").click()
    await expect(alert).to_contain_text("role verify or enrol or admin")

    await page.get_by_role("link", name="Dashboard").click()
    keys.revoke("reader")
    await expect(page.get_by_label("API key")).to_be_visible()
    await expect(alert).to_have_text("This API key is unknown or revoked.")


async def test_readings_are_shown_behind_a_path_prefix_and_kept_when_the_gateway_is_lost(
    tab, gateway, proxy, monkeypatch
):
    page = tab.page
    reading = Reading(
        engine="default",
        calibration="lax",
        at=0,
        target=0.001,
        threshold=7.5,
        tightening=1.5,
        far={"same_phrase": rate(20, 1000, 1200)},
        twins=[Twins((MARKUP, "second"), trials=4, accepted=3, score=9, left_out=True)],
    )
    monkeypatch.setattr(gateway.service.pipeline.store.readings, "all", lambda: [reading])
    await page.goto(str(proxy.make_url("/voice/console")))
    await sign_in(page)
    await expect(figure(page, "False-accept rate")).to_have_text("2%")
    await expect(page.locator("[data-rate=same_phrase]")).to_contain_text(re.compile("Above target.*1.3% to 2.9%"))
    await expect(page.locator("[data-rate=voice_only]")).to_contain_text(re.compile("different figure.*No trials yet"))
    await expect(figure(page, "Tightening")).to_have_text("+1.5")
    await expect(figure(page, "Calibrated")).to_have_text("6.0")
    await expect(page.locator("#twins")).to_contain_text(f"{MARKUP} and second")
    assert tab.errors == []

    reasons = await page.evaluate("import('./words.js').then((words) => words.REASONS)")
    assert {name: outcome for name, (outcome, _) in reasons.items()} == {one: one.outcome for one in Reason}

    await proxy.close()
    await expect(page.get_by_role("alert")).to_have_text("The gateway cannot be reached.")
    await expect(page.locator("#pulse")).to_contain_text("Last updated")
    await expect(figure(page, "False-accept rate")).to_have_text("2%")


async def test_a_hidden_tab_does_not_poll(tab, gateway):
    await tab.page.goto(gateway.url)
    await tab.page.clock.install()
    counts = await tab.page.evaluate_handle(
        """import("./poll.js").then(({ poll }) => {
            const counts = { runs: 0, hidden: false };
            Object.defineProperty(document, "hidden", { get: () => counts.hidden });
            poll(() => counts.runs++, new AbortController().signal);
            return counts;
        })"""
    )

    async def runs_in_a_minute(hidden):
        await counts.evaluate(
            """(counts, hidden) => {
                Object.assign(counts, { runs: 0, hidden });
                document.dispatchEvent(new Event("visibilitychange"));
            }""",
            hidden,
        )
        await tab.page.clock.run_for(60_000)
        return await counts.evaluate("(counts) => counts.runs")

    assert await runs_in_a_minute(hidden=True) == 0
    assert await runs_in_a_minute(hidden=False) > 10

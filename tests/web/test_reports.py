import gzip
import json
import re
from base64 import b64decode
from dataclasses import replace

import numpy as np
import pytest
from playwright.async_api import expect

from pemwatch.models import Bundle, Monitor, Recording
from pemwatch.replay.logs import write_log
from pemwatch.replay.simulator import simulate
from pemwatch.web.report import Report
from tests.support import rig
from tests.support.browser import PHONE, fits_its_window, wait_for_paint

pytestmark = pytest.mark.asyncio(loop_scope="module")
MARKUP = '<!--<script></script><img src=x id="bold">'


def rig_report(path, *recordings, title="rig"):
    report = Report(rig.rig_bundle(), title)
    for outputs, piece in Monitor(rig.rig_bundle(), live=False).run(recordings):
        report.add(outputs, *piece)
    report.write(path)
    return path.as_uri()


def rig_log(stack, samples):
    values = np.random.default_rng(0).normal(list(rig.HEALTHY.values()), 1, (samples, 3))
    return Recording(stack, rig.START_MS + 1000 * np.arange(samples), values)


async def test_a_diagnose_report_leads_from_the_incident_to_its_evidence(page, pemwatch, tmp_path):
    [leak] = simulate(stacks=1, samples=600, state="hydrogen_leak", onset=400, severity=0.8, calm=True)
    write_log(tmp_path / "log.csv", [replace(leak, stack="bus-17")], Bundle.load().profile)
    pemwatch("diagnose", "log.csv", "--report", "report.html", cwd=tmp_path)
    await page.goto((tmp_path / "report.html").as_uri())
    await page.locator(".incident", has_text="bus-17: Hydrogen leak").get_by_role("link").click()
    await expect(page.locator(".advice")).to_contain_text("leak-test")
    await expect(page.locator(".shares .strong").first).to_contain_text("Hydrogen leak")
    await expect(page.locator(".rules li").first).to_contain_text("anode pressure")
    leading = page.locator("figure").first
    await expect(leading).to_contain_text(re.compile(r"Anode inlet pressure.*mbar.*expected"))
    await wait_for_paint(leading, [0x1F, 0x5F, 0xD1])
    await wait_for_paint(page.locator("figure", has_text="Attention"), [253, 240, 130])

    await leading.scroll_into_view_if_needed()
    plot = leading.locator(".u-over")
    await plot.drag_to(plot, source_position={"x": 20, "y": 50}, target_position={"x": 120, "y": 50}, steps=3)
    await expect(page.get_by_role("button", name="Show all")).to_be_visible()
    await expect(page.locator(".scrubber .badge")).to_have_text("Fault")
    await plot.click(position={"x": 150, "y": 50})
    await expect(page.locator(".scrubber .badge")).to_have_text("Healthy")


async def test_an_evaluate_report_shows_the_scores_that_the_command_prints(page, pemwatch, tmp_path):
    write_log(
        tmp_path / "log.csv", simulate(stacks=5, samples=600, onset=350, seed=1000), Bundle.load().profile
    )
    done = pemwatch("evaluate", "log.csv", "--json", "--report", "report.html", cwd=tmp_path)
    views = json.loads(done.stdout)["views"]
    await page.set_viewport_size(PHONE)
    await page.goto((tmp_path / "report.html").as_uri())
    await expect(page.locator(".tile b").first).to_have_text(f"{views['monitor']['macro_f1']:.3f}")
    await page.get_by_label("View").select_option("rules")
    first_state = page.locator(".confusion tbody tr").first
    for place, count in enumerate(views["rules"]["confusion"][0]):
        await expect(first_state.locator("td").nth(place)).to_have_text(f"{count:,}")
    await wait_for_paint(page.locator("figure"), [0x1F, 0x5F, 0xD1])
    assert await fits_its_window(page)
    await page.locator(".stacks a").first.click()
    await expect(page.get_by_text("the log's labels")).to_be_visible()


async def test_a_day_makes_a_small_report_that_keeps_a_spike_of_one_sample(page, tmp_path):
    day = rig_log("a", 86_400)
    day.values[40_003, 1] = 1500
    await page.goto(rig_report(tmp_path / "day.html", day) + "#stack=a")
    await wait_for_paint(page.locator("figure", has_text="Pressure"), [0x1F, 0x5F, 0xD1])
    assert (tmp_path / "day.html").stat().st_size < 1_000_000
    readings = json.loads(gzip.decompress(b64decode(await page.locator("#stack-0").text_content())))[
        "readings"
    ]
    peak = np.argmax(readings["high"][1])
    assert readings["high"][1][peak] == 1500 and 0 <= day.times[40_003] - readings["times"][peak] < 20_000
    assert len(readings["times"]) < len(day) / 5


async def test_users_text_stays_text_in_a_report_with_or_without_scripts(page, browser, tmp_path):
    log = rig_log(MARKUP, 200)
    log.values[100:, 1] += 300
    url = rig_report(tmp_path / "report.html", log, rig_log("quiet", 1), title=MARKUP)
    await page.goto(url)
    await expect(page).to_have_title(f"{MARKUP} · pemwatch")
    await page.get_by_role("link", name=MARKUP, exact=True).click()
    await expect(page.locator("h1")).to_have_text(MARKUP)
    await expect(page.get_by_text("Neural network")).to_be_hidden()  # this model has only a baseline
    assert await page.locator("img").count() == 0
    await page.goto(f"{url}#stack=quiet")
    await expect(page.locator("canvas").first).to_be_visible()

    preview = await browser.new_page(java_script_enabled=False)
    await preview.goto(url)
    await expect(preview.locator("b")).to_contain_text(f"{MARKUP}: anomaly")


async def test_a_report_of_no_readings_says_so(page, tmp_path):
    await page.goto(rig_report(tmp_path / "report.html"))
    await expect(page.locator("h1")).to_have_text("No readings")

"""The Chromium on PATH, driven by Playwright."""

import shutil
from contextlib import asynccontextmanager

from playwright.async_api import async_playwright, expect

# Keeps Chromium from calling home.
QUIET = [f"--disable-{part}" for part in ("gpu", "quic", "background-networking", "component-update", "sync")]
PHONE = {"width": 360, "height": 740}

expect.set_options(timeout=30_000)


def chromium_path():
    return next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)


@asynccontextmanager
async def chromium():
    async with async_playwright() as playwright:
        yield await playwright.chromium.launch(executable_path=chromium_path(), args=QUIET)


async def fits_its_window(page):
    return await page.evaluate("document.documentElement.scrollWidth <= innerWidth")


async def wait_for_paint(figure, colour):
    """Until the figure's chart has a pixel close to a colour, given as [red, green, blue]."""
    await figure.scroll_into_view_if_needed()
    await expect(figure.locator("canvas")).to_be_visible()
    await figure.locator("canvas").evaluate(
        """async (canvas, colour) => {
            for (const deadline = Date.now() + 20000; Date.now() < deadline; ) {
                await new Promise(requestAnimationFrame);
                const copy = new OffscreenCanvas(canvas.width || 1, canvas.height || 1).getContext("2d");
                copy.drawImage(canvas, 0, 0);
                const { data } = copy.getImageData(0, 0, copy.canvas.width, copy.canvas.height);
                for (let at = 0; at < data.length; at += 4)
                    if (colour.every((channel, place) => Math.abs(data[at + place] - channel) < 12)) return;
            }
            throw new Error("the chart never showed that colour");
        }""",
        colour,
    )

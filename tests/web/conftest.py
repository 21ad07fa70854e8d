import pytest
import pytest_asyncio

from tests.support.browser import chromium, chromium_path


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def browser():
    if not chromium_path():
        pytest.skip("no chromium on PATH")
    async with chromium() as browser:
        yield browser


@pytest_asyncio.fixture(loop_scope="module")
async def page(browser):
    """Fails the test on a console error, an uncaught one, or a request that leaves this machine."""
    page = await browser.new_page(viewport={"width": 1280, "height": 900}, timezone_id="Europe/Oslo")
    page.problems = problems = []
    own = ("http://127.0.0.1:", "file:", "data:")
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(error.stack))
    page.on("request", lambda request: request.url.startswith(own) or problems.append(request.url))
    yield page
    await page.close()
    assert not problems

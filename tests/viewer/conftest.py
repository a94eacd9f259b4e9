import pytest

from benchmarks.page import PROGRAMS, launch
from tests.support.browser import SIZES, Tab
from tests.support.running import need

PATIENCE = 60_000


@pytest.fixture(scope="package")
def pages():
    """One page of each browser serves all the tests, since a new one takes longer than most of them do."""
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        opened = {}

        def page_of(name):
            if name not in opened:
                need(PROGRAMS[name])
                opened[name] = launch(playwright, name).new_page()
                opened[name].set_default_timeout(PATIENCE)
            return opened[name]

        yield page_of
        for page in opened.values():
            page.context.browser.close()


@pytest.fixture
def tab(request, pages, tmp_path):
    """Fails the test on any error, console message or request."""
    name, size = request.param.split("-")
    page, trouble = pages(name), []

    def on_request(sent):
        if not sent.url.startswith((tmp_path.as_uri(), "data:")):
            trouble.append(sent.url)

    listeners = {
        "console": lambda message: trouble.append(message.text),
        "pageerror": lambda error: trouble.append(str(error)),
        "request": on_request,
    }
    tab = Tab(page, in_notebook=size == "notebook")
    tab.resize(*SIZES[size])
    for event, listener in listeners.items():
        page.on(event, listener)
    yield tab
    for event, listener in listeners.items():
        page.remove_listener(event, listener)
    assert trouble == []

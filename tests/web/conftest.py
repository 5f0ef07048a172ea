"""Each file has a browser, and a server that requires tokens. An error in the browser's console fails the test."""

import pytest
from web_tools import new_token

from harness.browser import open_browser
from harness.hub import StandInHub


@pytest.fixture(scope="module")
def _browser():
    browser = open_browser()
    yield browser
    browser.close()


@pytest.fixture
def page(_browser):
    yield _browser
    _browser.driver.get("about:blank")
    errors = _browser.errors()
    _browser.clear_cookies()
    _browser.resize(1360, 900)
    assert errors == []


@pytest.fixture(scope="module")
def hub():
    with StandInHub() as stand_in:
        yield stand_in


@pytest.fixture(scope="module")
def registry(make_module_server, hub):
    return make_module_server("--auth", "on", "--webhook-hosts", "127.0.0.1", *hub.flags)


@pytest.fixture(scope="module")
def admin(registry):
    return registry.admin


@pytest.fixture
def run(admin, project):
    return admin.run(project)


@pytest.fixture
def visit(admin, page):  # in this order, the page closes before the server stops
    """Opens a path below /ui/, signed in with a new token, which it returns."""

    def open_as(path, role="admin", **options):
        token = new_token(admin, role, **options)
        cookie = admin.post("/v1/session", json={"token": token}).headers["Set-Cookie"]
        page.driver.get("about:blank")  # the page before must not poll with this cookie
        page.set_cookie(admin.origin, *cookie.split(";")[0].split("="))
        page.open(f"{admin.origin}/ui/{path}")
        return token

    return open_as

"""One browser for each test file. Any error in its console fails the test."""

import pytest

from harness.browser import Browser


@pytest.fixture(scope="module")
def _browser():
    browser = Browser()
    yield browser
    browser.close()


@pytest.fixture
def page(_browser):
    yield _browser
    errors = _browser.errors()
    _browser.driver.get("about:blank")
    _browser.devtools("Network.clearBrowserCookies")
    _browser.resize(1360, 900)
    _browser.errors()
    assert errors == []

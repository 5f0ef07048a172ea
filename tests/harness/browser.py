"""A headless browser, driven as a person would: by what is written on the page. Every look-up waits.

It is Chromium, or Firefox with CKPTD_TEST_BROWSER=firefox.
"""

import os
import re
import shutil
import time

import pytest
from selenium import webdriver
from selenium.common import exceptions
from selenium.webdriver import ActionChains
from selenium.webdriver.chrome.service import Service as ChromeService
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.firefox.service import Service as FirefoxService
from selenium.webdriver.support.select import Select

from harness.support import clean_env, conda_env, scratch_dir, wait_until

# Debian's Chromium without windows, which takes less CPU. Its launcher on PATH would leave it running after a failure.
HEADLESS_SHELL = "/usr/lib/chromium/chromium-headless-shell"
CHROMIUM_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--disable-extensions",
    "--disable-features=BackForwardCache,SpareRendererForSitePerProcess,RenderDocument",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]
FIREFOX_PREFERENCES = {
    "network.proxy.type": 0,
    "network.dns.forceResolve": "127.0.0.1",  # so that no name leads to another host
    "browser.download.folderList": 2,
    "browser.download.alwaysOpenPanel": False,
    "dom.events.testing.asyncClipboard": True,
    "devtools.console.stdout.content": True,
}
HURRY_S = 0.4
# The page changed between finding an element and using it.
MOVED = (
    exceptions.StaleElementReferenceException,
    exceptions.ElementClickInterceptedException,
    exceptions.ElementNotInteractableException,
)
IS_READY = "return document.querySelector('main')?.ariaBusy === 'false' && !document.querySelector('[aria-busy=true]')"
# Brings an element out from under a bar that stays in place, and says whether it can be used.
REVEAL = "arguments[0].scrollIntoView({block: 'nearest'}); return !arguments[0].disabled"
FIND_CONTROLS = """
const [name] = arguments;
const root = document.querySelector("dialog[open]") ?? document;
const nameOf = (control) =>
  control.ariaLabel ?? (control.labels?.[0]?.querySelector("span") ?? control.labels?.[0] ?? control).textContent;
return [...root.querySelectorAll("a, button, input, select, textarea")].filter((c) => nameOf(c).trim() === name);
"""


def _program(*names):
    found = next(filter(None, map(shutil.which, names)), None)
    if not found:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(f"the web UI's tests need {names[0]} on PATH")
    return found


class Browser:
    """What does not depend on which one it is."""

    def __init__(self):
        self.folder = scratch_dir("browser")
        self.downloads = self.folder / "downloads"
        self._expected = set()
        self.driver = self._launch()
        self.resize(1360, 900)

    def close(self):
        self.driver.quit()

    def script(self, code, *arguments):
        return self.driver.execute_script(code, *arguments)

    def open(self, url):
        self.driver.get(url)
        self.find("main[aria-busy=false]")

    @property
    def url(self):
        return self.driver.current_url

    def find(self, selector):
        return wait_until(lambda: self.driver.find_elements(By.CSS_SELECTOR, selector), selector)[0]

    def texts(self, selector):
        return self.script("return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)", selector)

    def refresh(self):
        """Has the page poll now, as it does when its tab comes back into view."""
        self.script("document.dispatchEvent(new Event('visibilitychange'))")

    def until(self, condition, what):
        """Waits for what a poll will bring, without waiting for the poll."""
        hurried = time.monotonic()

        def holds():
            nonlocal hurried
            if time.monotonic() > hurried + HURRY_S:
                self.refresh()
                hurried = time.monotonic()
            return condition()

        return wait_until(holds, what)

    def point_at(self, selector, x=0):
        """Moves the pointer to the middle of the element, and then `x` pixels to the right."""

        def attempt():
            try:
                element = self.find(selector)
                self.script(REVEAL, element)
                ActionChains(self.driver, duration=0).move_to_element_with_offset(element, x, 0).perform()
            except MOVED:
                return False
            return True

        wait_until(attempt, f"the pointer on {selector}")

    def sees(self, text, selector="body"):
        self.until(lambda: any(text in found for found in self.texts(selector)), f"{text!r} in {selector}")

    def lists(self, selector, expected):
        self.until(lambda: self.texts(selector) == expected, f"{selector} to be {expected}")

    def controls(self, name):
        """The links, buttons and fields of that name, in the open dialog if there is one. Does not wait."""
        return self.script(FIND_CONTROLS, name)

    def _use(self, name, action):
        def attempt():
            found = self.script(IS_READY) and self.controls(name)
            try:
                return found and self.script(REVEAL, found[0]) and (action(found[0]) or True)
            except MOVED:
                return False

        wait_until(attempt, f"the control {name!r}")

    def click(self, name):
        self._use(name, lambda control: control.click())

    def type(self, name, text):
        """Replaces what the field holds."""
        self._use(name, lambda control: control.send_keys(Keys.CONTROL, "a", Keys.NULL, Keys.DELETE, text))

    def choose(self, name, option):
        self._use(name, lambda control: Select(control).select_by_visible_text(option))

    def value(self, name):
        return wait_until(lambda: self.controls(name), name)[0].get_property("value")

    def confirm(self, name):
        """Presses a dialog's button, and waits for that dialog to go."""
        self.find("dialog[open]")
        self.script("window.asking = document.querySelector('dialog[open]')")
        self.click(name)
        wait_until(lambda: not self.script("return window.asking.open"), "the dialog to close")

    def copied(self, name):
        """What the button of that name puts on the clipboard."""
        self.script("return navigator.clipboard.writeText('')")
        self.click(name)
        return wait_until(lambda: self.script("return navigator.clipboard.readText()"), "the clipboard")

    def downloaded(self, name):
        path = self.downloads / name

        def is_whole():
            running = [file for file in self.downloads.glob("*") if file.suffix in (".crdownload", ".part")]
            return path.exists() and path.stat().st_size > 0 and not running

        wait_until(is_whole, f"the download of {name}")
        content = path.read_bytes()
        path.unlink()
        return content

    def expect_refusals(self, *statuses):
        """Lets requests fail with these statuses until the next `errors`. 0 stands for no answer."""
        self._expected.update(statuses)

    def errors(self):
        """The console's errors since the last call, less the requests that were expected to fail."""

        def is_expected(message):
            status = re.search(r"Failed to load resource: (?:.* status of (\d+)|net::)", message)
            return status and int(status[1] or 0) in self._expected

        found = [message for message in self._console_errors() if not is_expected(message)]
        self._expected.clear()
        return found


class Chromium(Browser):
    def _launch(self):
        options = webdriver.ChromeOptions()
        options.binary_location = _program(HEADLESS_SHELL, "chromium", "chromium-browser", "google-chrome")
        if options.binary_location == HEADLESS_SHELL:
            options.set_capability("browserName", "chrome-headless-shell")
        options.accept_insecure_certs = True
        as_root = ["--no-sandbox"] * (os.geteuid() == 0)
        for flag in [*CHROMIUM_FLAGS, f"--user-data-dir={self.folder / 'profile'}", *as_root]:
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        service = ChromeService(_program("chromedriver"), env=clean_env(HOME=self.folder))
        self.driver = webdriver.Chrome(service=service, options=options)
        self._devtools("Browser.setDownloadBehavior", behavior="allow", downloadPath=str(self.downloads))
        self._devtools("Browser.grantPermissions", permissions=["clipboardReadWrite", "clipboardSanitizedWrite"])
        return self.driver

    def _devtools(self, command, **parameters):
        return self.driver.execute_cdp_cmd(command, parameters)

    def resize(self, width, height):
        self._devtools(
            "Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False
        )

    def set_cookie(self, origin, name, value):
        self._devtools("Network.setCookie", name=name, value=value, url=origin, httpOnly=True)

    def clear_cookies(self):
        self._devtools("Network.clearBrowserCookies")

    def _console_errors(self):
        return [entry["message"] for entry in self.driver.get_log("browser") if entry["level"] == "SEVERE"]


class Firefox(Browser):
    """Its console has the errors of scripts, but not the requests that failed. Its window is at least 500 wide."""

    def _launch(self):
        options = webdriver.FirefoxOptions()
        options.binary_location = _program("firefox-esr", "firefox")
        options.add_argument("-headless")
        for name, value in {**FIREFOX_PREFERENCES, "browser.download.dir": str(self.downloads)}.items():
            options.set_preference(name, value)
        self._log = self.folder / "log"
        self._read = 0
        service = FirefoxService(
            str(conda_env("firefox") / "bin/geckodriver"),
            service_args=["--allow-system-access"],
            log_path=str(self._log),
            env=clean_env(HOME=self.folder),
        )
        return webdriver.Firefox(service=service, options=options)

    def resize(self, width, height):
        self.driver.set_window_size(width, height)

    def set_cookie(self, origin, name, value):
        self.driver.get(f"{origin}/ui/assets/notices.txt")
        self.driver.add_cookie({"name": name, "value": value, "httpOnly": True})

    def clear_cookies(self):
        with self.driver.context(self.driver.CONTEXT_CHROME):
            self.script("Services.cookies.removeAll()")

    def _console_errors(self):
        lines = self._log.read_text(errors="replace").splitlines()
        new, self._read = lines[self._read :], len(lines)
        return [line for line in new if re.match(r"JavaScript error: https?://", line)]


def open_browser():
    return {"chromium": Chromium, "firefox": Firefox}[os.environ.get("CKPTD_TEST_BROWSER", "chromium")]()

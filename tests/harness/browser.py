"""Headless Chromium, driven as a person would: by what is written on the page. Every look-up waits."""

import os
import shutil

import pytest
from selenium import webdriver
from selenium.common import exceptions
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

from harness.support import clean_env, scratch_dir, wait_until

FLAGS = [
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
# The page changed between finding an element and using it.
MOVED = (
    exceptions.StaleElementReferenceException,
    exceptions.ElementClickInterceptedException,
    exceptions.ElementNotInteractableException,
)
FIND_CONTROLS = """
const [name] = arguments;
const root = document.querySelector("dialog[open]") ?? document;
const nameOf = (control) =>
  control.ariaLabel ?? (control.labels?.[0]?.querySelector("span") ?? control.labels?.[0] ?? control).textContent;
return [...root.querySelectorAll("a, button, input, select, textarea")].filter((c) => nameOf(c).trim() === name);
"""


class Browser:
    def __init__(self):
        program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
        driver = shutil.which("chromedriver")
        if not program or not driver:
            give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
            give_up("the web UI's tests need chromium and chromedriver on PATH")
        folder = scratch_dir("browser")
        self.downloads = folder / "downloads"
        options = webdriver.ChromeOptions()
        options.binary_location = program
        for flag in [*FLAGS, f"--user-data-dir={folder / 'profile'}", *(["--no-sandbox"] * (os.geteuid() == 0))]:
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        self.driver = webdriver.Chrome(service=Service(driver, env=clean_env(HOME=folder)), options=options)
        self.devtools("Browser.setDownloadBehavior", behavior="allow", downloadPath=str(self.downloads))
        self.devtools("Browser.grantPermissions", permissions=["clipboardReadWrite", "clipboardSanitizedWrite"])
        self.resize(1360, 900)

    def close(self):
        self.driver.quit()

    def devtools(self, command, **parameters):
        return self.driver.execute_cdp_cmd(command, parameters)

    def resize(self, width, height):
        self.devtools(
            "Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False
        )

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

    def sees(self, text, selector="body"):
        wait_until(lambda: any(text in found for found in self.texts(selector)), f"{text!r} in {selector}")

    def lists(self, selector, expected):
        wait_until(lambda: self.texts(selector) == expected, f"{selector} to be {expected}")

    def controls(self, name):
        """The links, buttons and fields of that name, in the open dialog if there is one. Does not wait."""
        return self.script(FIND_CONTROLS, name)

    def _use(self, name, action):
        def attempt():
            found = self.script("return document.querySelector('main').ariaBusy") == "false" and self.controls(name)
            try:
                return found and (action(found[0]) or True)
            except MOVED:
                return False

        wait_until(attempt, f"the control {name!r}")

    def click(self, name):
        self._use(name, lambda control: control.click())

    def type(self, name, text):
        """Replaces what the field holds."""
        self._use(name, lambda control: control.send_keys(Keys.CONTROL, "a", Keys.NULL, Keys.DELETE, text))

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
        wait_until(lambda: path.exists() and not list(self.downloads.glob("*.crdownload")), f"the download of {name}")
        content = path.read_bytes()
        path.unlink()
        return content

    def errors(self):
        """The console's errors since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser") if entry["level"] == "SEVERE"]

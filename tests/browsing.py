"""A real browser, for the tests of the HTML pages. conftest.py makes its fixtures known."""

import contextlib
import re
import runpy
from pathlib import Path

import pytest
from support import ROOT

TAB = "\ue004"  # WebDriver's code for the key


class Page:
    def __init__(self, browser):
        self.browser = browser

    def visit(self, path):
        self.browser.get(Path(path).resolve().as_uri())

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((found) => found.textContent)"
        return self.browser.execute_script(script, selector)

    def press(self, *keys):
        """Returns what then has the focus."""
        for key in keys:
            self.browser.switch_to.active_element.send_keys(key)
        return self.browser.switch_to.active_element

    def tab_to(self, text):
        assert any(self.press(TAB).text == text for _ in range(30)), f"Tab does not reach {text}"

    @contextlib.contextmanager
    def narrowed(self, width):
        metrics = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        try:
            yield
        finally:
            self.browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})

    def check_light_and_dark(self):
        def brightness(scheme):
            media = {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
            self.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", media)
            colors = [self.find("body").value_of_css_property(name) for name in ("background-color", "color")]
            return [max(map(int, re.findall(r"\d+", color)[:3])) for color in colors]

        paper, ink = brightness("dark")
        assert paper < 50 and ink > 200
        paper, ink = brightness("light")
        assert paper > 200 and ink < 50


@pytest.fixture(scope="module")
def browser():
    started = runpy.run_path(str(ROOT / "bench" / "browser.py"))["start_browser"]()
    yield started
    started.quit()


@pytest.fixture
def page(browser):
    yield Page(browser)
    assert browser.get_log("browser") == []  # a script's error, or a request that failed or was refused

"""Debian's Chromium, headless, for pages that are files. The tests of the HTML report use it too."""

import os
import shutil
from typing import Any

QUIET_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def start_browser() -> Any:
    """The driver gives it an empty profile of its own. Call `quit` on the result."""
    from selenium import webdriver  # here, so that the other benchmarks run without it

    options: Any = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium") or "chromium"
    for flag in [*QUIET_FLAGS, "--window-size=1280,900"]:
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # Chromium refuses to start as root otherwise
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    service = webdriver.chrome.service.Service("chromedriver")
    return webdriver.Chrome(service=service, options=options)

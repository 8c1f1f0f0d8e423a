"""top and diff beside profkit's own merge of the same files, and the HTML report in a browser."""

import subprocess
from pathlib import Path

import workloads
from browser import start_browser
from harness import PROFKIT, Row, Suite, measure, milliseconds, require, scratch

GOAL = 2

# A workload of ../shared, and two profiles in its directory.
PAIRS = {
    "explain-instr": ("overlap", "000.profdata", "001.profdata"),
    "explain-large": ("show-all", "../_common/big.profdata", "../_common/big.profdata"),
    "explain-samples": ("sample-ext", "flat0.afdo", "flat1.afdo"),
    "explain-contexts": ("sample-cs-ext", "cs0.afdo", "cs1.afdo"),
}

# Both wait for the next frame to be drawn.
SINCE_OPENING = "requestAnimationFrame(() => setTimeout(() => arguments[0](performance.now())))"
SEARCH = """
const [query, done] = arguments, box = document.getElementById("search"), start = performance.now();
box.value = query;
box.dispatchEvent(new Event("input"));
requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));
"""
# From a key press to the end of the search among the functions that the table does not list.
SEARCH_ALL = """
const [query, done] = arguments, box = document.getElementById("search"), start = performance.now();
const count = document.querySelector("#functions-section .count");
const finish = () => count.textContent.includes("searching") || done(performance.now() - start);
new MutationObserver(finish).observe(count, { childList: true });
box.value = query;
box.dispatchEvent(new Event("input"));
"""


def beside_merge(command: str, files: list[str], directory: Path) -> Row:
    merge = measure([PROFKIT, "merge", "-j", "1", *files, "-o", scratch("explain") / "merged"], directory)
    ours = measure([PROFKIT, command, *files], directory)
    return {
        f"{command} CPU": milliseconds(ours.cpu_seconds),
        f"{command} / merge": f"{ours.cpu_seconds / merge.cpu_seconds:.2f}",
    }


def in_browser(profile: Path) -> Row:
    page = scratch("explain") / "report.html"
    subprocess.run([PROFKIT, "report", profile, "-o", page], check=True)
    blank = page.with_name("blank.html")
    blank.write_text("<p>The first page also pays for starting the browser.</p>")
    browser = start_browser()
    try:
        browser.get(blank.as_uri())
        browser.execute_async_script(SINCE_OPENING)
        browser.get(page.as_uri())
        opening = browser.execute_async_script(SINCE_OPENING)
        first, later = (browser.execute_async_script(SEARCH_ALL, query) for query in ("absent", "missing_"))
        search = max(browser.execute_async_script(SEARCH, query) for query in ("no such name", "e", "llvm get"))
        require(browser.find_elements("css selector", "td.name") != [], "the report's search found nothing")
    finally:
        browser.quit()
    return {
        "report": f"{page.stat().st_size / 1e6:.1f} MB",
        "opens in": milliseconds(opening / 1000),
        "slowest search": milliseconds(search / 1000),
        "all names, first": milliseconds(first / 1000),
        "all names, later": milliseconds(later / 1000),
    }


def measure_pair(name: str) -> Row:
    workload, old, new = PAIRS[name]
    directory, _ = workloads.workload(workload)
    return {
        **beside_merge("top", [old], directory),
        **beside_merge("diff", [old, new], directory),
        "goal": f"< {GOAL}",
        **in_browser(directory / old),
    }


SUITE = Suite("Explaining a profile: CPU time as a multiple of profkit merge -j 1", list(PAIRS), measure_pair)

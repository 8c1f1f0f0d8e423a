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

# Makes a change of the page's state, or none, and waits until that is on the screen. It gives the milliseconds
# since the change, or with none, since the page was asked for.
UNTIL_SHOWN = """
const [changes, done] = arguments, start = changes ? performance.now() : 0;
if (changes) go(changes);
const finish = () => requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));
const check = () => (page.drawnAddress === location.href ? finish() : setTimeout(check, 2));
check();
"""
HOTTEST_FUNCTION = "return opening(Number(document.querySelector('a.function').dataset.item))"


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

    def seconds_until_shown(changes: dict[str, str] | None) -> float:
        return float(browser.execute_async_script(UNTIL_SHOWN, changes)) / 1000

    try:
        browser.get(blank.as_uri())
        browser.get(page.as_uri())
        seconds = {"opens in": seconds_until_shown(None)}
        seconds["a function"] = seconds_until_shown(browser.execute_script(HOTTEST_FUNCTION))
        seconds["flame graph"] = seconds_until_shown({"tab": "flame"})
        seconds["first search"] = seconds_until_shown({"tab": "functions", "q": "absent"})
        seconds["slowest later"] = max(seconds_until_shown({"q": query}) for query in ("no such", "llvm get", "e"))
        seconds["sort by name"] = seconds_until_shown({"sort": "name"})
        require(browser.find_elements("css selector", "#functions td.name") != [], "the search found nothing")
    finally:
        browser.quit()
    size = f"{page.stat().st_size / 1e6:.1f} MB"
    return {"report": size, **{step: milliseconds(taken) for step, taken in seconds.items()}}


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

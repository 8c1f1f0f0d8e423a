"""A figure stands in one table. The chart and the README only repeat it."""

import re
import runpy

from manual import pages
from support import ROOT

CHART = runpy.run_path(str(ROOT / "bench" / "chart.py"))
SPEED_UPS = CHART["speed_ups"](pages.read("docs/performance.md"))


def test_the_chart_is_of_todays_table():
    assert pages.read("docs/speed.svg") == CHART["chart"](SPEED_UPS), "run bench/chart.py"


def test_the_readme_repeats_the_table():
    section = pages.read("README.md").split("\n## Speed\n")[1].split("\n## ")[0]
    rows = re.findall(r"(?m)^\| (.+?) \| ([\d.]+)x \|", section)
    repeated = {job.replace("`", ""): float(ratio) for job, ratio in rows}
    assert repeated and repeated.items() <= SPEED_UPS.items()

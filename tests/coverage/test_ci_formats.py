"""Cobertura, SonarQube's format and Markdown, as their readers see them."""

import json
import re
import shutil
import xml.etree.ElementTree as ET
from pathlib import Path

import pytest
from coverage.shop import cov
from support import profkit, run

from coverage import shop

AWKWARD_NAME = "<b>&'|*a*_[x](y)`\x01é\udcff.c"
AS_TEXT = "<b>&'|*a*_[x](y)`\\x01é\\xff.c"


@pytest.fixture
def counts():
    shop.build()
    shop.run_tests()
    return shop.line_counts(cov("export", "-format=lcov").out)["price.c"]


def test_cobertura(counts):
    objects = ["-object=build/few", "-object=build/many"]
    root = ET.fromstring(cov("export", "-format=cobertura", *objects).stdout)
    assert root.findtext("sources/source") == str(Path.cwd())
    assert {package.get("name"): len(package.find("classes")) for package in root.iter("package")} == {
        "src": 1,
        "tests": 2,
    }
    price = root.find(".//class[@filename='src/price.c']")
    assert {int(line.get("number")): int(line.get("hits")) for line in price.find("lines")} == counts
    assert [line.get("condition-coverage") for line in price.find("lines") if line.get("branch") == "true"] == [
        "50% (1/2)",
        "75% (3/4)",
    ]
    assert (price.get("line-rate"), price.get("branch-rate")) == ("0.5000", "0.6666")
    assert [method.get("name") for method in price.find("methods")] == ["price", "refund"]
    lines = root.findall(".//class/lines/line")
    assert int(root.get("lines-valid")) == len(lines)
    assert int(root.get("lines-covered")) == sum(line.get("hits") != "0" for line in lines)


@pytest.mark.skipif(not shutil.which("diff-cover"), reason="diff-cover is not installed")
def test_diff_cover_reads_cobertura_and_agrees_with_diff(counts):
    shop.write("src/price.c", shop.PRICE.replace("return", "return 1 +"))
    for command in ("init -q -b main", "add src", "-c user.name=a -c user.email=a@example.com commit -q -m first"):
        run("git", *command.split())
    shop.write("src/price.c", shop.PRICE)
    Path("coverage.xml").write_bytes(cov("export", "-format=cobertura").stdout)
    run("diff-cover", "coverage.xml", "--compare-branch=main", "--json-report=read.json")
    read = json.loads(Path("read.json").read_text())["src_stats"]["src/price.c"]
    ours = shop.line_counts(cov("export", "-format=lcov", "--diff=-", stdin=run("git", "diff").stdout).out)["price.c"]
    assert read["violation_lines"] == [line for line in ours if not ours[line]] == [5, 13]
    assert read["covered_lines"] == [line for line in ours if ours[line]] == [8, 9]


def test_sonar(counts):
    root = ET.fromstring(cov("export", "-format=sonar").stdout)
    (file,) = root
    assert (root.tag, root.attrib, file.tag, file.attrib) == (
        "coverage",
        {"version": "1"},
        "file",
        {"path": str(Path("src/price.c").resolve())},
    )
    branches = {
        2: {"branchesToCover": "2", "coveredBranches": "1"},
        7: {"branchesToCover": "4", "coveredBranches": "3"},
    }
    assert [(line.tag, line.attrib) for line in file] == [
        ("lineToCover", {"lineNumber": str(number), "covered": str(count > 0).lower(), **branches.get(number, {})})
        for number, count in counts.items()
    ]


def rendered_rows(markdown):
    page = ET.fromstring("<page>" + run("cmark-gfm", "--extension", "table", stdin=markdown).out + "</page>")
    assert all(len(cell) == 0 or cell[0].text == "Total" for cell in page.iter("td"))
    return [["".join(cell.itertext()) for cell in row] for row in page.iter("tr")]


def test_markdown(counts):
    figures = ["50.00% (6/12)", "50.00% (1/2)", "80.00% (8/10)", "66.67% (4/6)"]
    assert rendered_rows(cov("report", "-format=markdown").stdout) == [
        ["File", "Lines", "Functions", "Regions", "Branches", "Missed lines"],
        ["Total", *figures, ""],
        ["src/price.c", *figures, "3-6, 12-14"],
    ]
    assert re.search(r"TOTAL .* 80.00% .* 50.00% .* 50.00% .* 66.67%", cov("report").out)


def test_file_names_stay_text():
    run("clang-22", *shop.COVERAGE, shop.write(AWKWARD_NAME, "int main() {}\n"), "-o", "a")

    def export(name):
        return profkit("cov", "export", "a", "-empty-profile", f"-format={name}").stdout

    assert ET.fromstring(export("cobertura")).find(".//class").get("filename") == AS_TEXT
    assert ET.fromstring(export("sonar"))[0].get("path").endswith("/" + AS_TEXT)
    assert rendered_rows(export("markdown"))[2][0] == AS_TEXT

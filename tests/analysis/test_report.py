"""profkit report, in a real browser."""

from pathlib import Path

import pytest
from analysis.explaining import AWKWARD_NAMES, CONTEXTS, NESTED, build_ledger, instr_text, sample_ledger, save
from browsing import Page
from selenium.webdriver import Keys
from selenium.webdriver.support.wait import WebDriverWait
from support import profkit, run


class ReportPage(Page):
    def open(self, *arguments):
        """Returns the warnings."""
        warnings = profkit("report", *arguments, "-o", "report.html").err
        self.visit("report.html")
        return warnings

    def source(self):
        """From the text of each line to its count."""
        cells = self.texts("#source td")
        return dict(zip(map(str.strip, cells[2::3]), cells[1::3], strict=True))

    def functions(self, section="functions"):
        return self.texts(f"#{section}-section td.name")

    def search(self, query):
        """Returns the count of the table of functions, once the search has ended."""
        self.find("#search").send_keys(Keys.CONTROL + "a" + Keys.NULL + query)
        count = self.find("#functions-section .count")
        WebDriverWait(self.browser, 60, 0.05).until(lambda _: "searching" not in count.text)
        return count.text


@pytest.fixture
def page(page):
    return ReportPage(page.browser)


def test_search_sort_and_details_by_keyboard(page):
    page.open(save("p", NESTED))
    assert page.texts("#summary dd") == ["2,000", "4", "0", "4", "10"]
    assert page.functions() == ["lex", "parse", "main", "geo::area()"]

    page.press("/", "GEO ()")
    assert page.functions() == page.texts(".frame.match") == ["geo::area()"]
    assert page.texts("#functions-section .count") == ["1 of 4 match"]
    page.press(Keys.CONTROL + "a", Keys.BACKSPACE)

    page.tab_to("With inlinees")
    page.press(Keys.ENTER)
    assert page.functions() == ["main", "parse", "lex", "geo::area()"]
    page.press(Keys.ENTER)
    assert page.functions()[0] == "geo::area()"

    page.tab_to("geo::area()")
    page.press(Keys.ENTER)
    assert page.texts(".details dd") == ["geo::area()", "_ZN3geo4areaEv", "60  main"]


def test_the_flame_graph_zooms_by_keyboard_and_mouse(page):
    page.open(save("p", CONTEXTS))
    page.tab_to("all")
    whole = page.find("#flame").rect["width"]
    log = page.press(Keys.DOWN, Keys.DOWN, Keys.RIGHT)
    assert page.texts("#flame-status") == ["6.00%, 60: log"]
    assert log.rect["width"] == pytest.approx(0.06 * whole, abs=1)

    assert page.press(Keys.ENTER).rect["width"] == pytest.approx(whole, abs=1)
    assert sorted(page.texts(".frame")) == ["all", "lex", "log", "main"]
    page.press(Keys.ESCAPE)
    assert len(page.texts(".frame")) == 7
    page.find(".frame.inlined").click()
    assert sorted(page.texts(".frame")) == ["all", "lex", "main", "parse"]


def test_instrumented_functions_are_grouped_by_scope(page):
    names = ["_ZN3geo3BoxIiE4areaEv", "_ZN3geo4halfIiEET_S1_", "_ZN3geoltENS_1PES0_", "a.c;helper", "main"]
    page.open(save("p", instr_text({name: [9 - i] for i, name in enumerate(names)})))
    assert page.texts(".frame") == [
        *["all", "geo", "Box<int>", "area()", "half<int>(int)", "operator<(geo::P, geo::P)"],
        *["a.c", "helper", "main"],
    ]


def test_a_comparison(page):
    save("a", instr_text({"up": [10], "same": [20], "edited": (1, [20]), "gone": [50]}))
    save("b", instr_text({"up": [55], "same": [20], "edited": (2, [20]), "new": [5]}))
    page.open("a", "b")
    assert page.texts("#summary dd")[-1] == "70.00%"
    assert page.functions("changes") == ["gone", "up", "new", "edited"]
    assert page.texts("#changes-section td.text") == ["vanished", "grew", "appeared", "new hash"]
    assert "gone" not in page.functions()


def test_names_stay_text_and_counts_exact(page):
    page.open(save("<b>p", instr_text(dict.fromkeys(AWKWARD_NAMES, [2**60 + 1]))))
    assert page.functions() == AWKWARD_NAMES
    assert page.texts("#functions-section td")[1] == f"{2**60 + 1:,}"
    assert AWKWARD_NAMES[0] in page.texts(".warning")[0]
    assert page.browser.title.startswith("<b>p") and len(page.texts("script, img, b")) == 2


def test_it_says_what_it_left_out(page):
    save("p", instr_text({f"f{i}": [i] for i in range(1000)}))
    page.open("--max-functions=150", "p")
    assert "the heaviest 150 of 1,000 functions" in page.find("#omissions").text
    assert "a search also finds the 850 lighter" in page.find("#functions-section .count").text
    page.find("#functions-section .more").click()
    assert page.functions() == [f"f{i}" for i in range(999, 849, -1)]
    page.open("--max-functions=2", save("q", CONTEXTS))
    assert page.texts(".frame") == ["all", "main", "parse"]


def test_a_search_finds_the_lighter_functions(page):
    padding = "x" * 500  # so that they take several chunks
    functions = {f"f{i}_{padding}": [i + 10] for i in range(5000)}
    save("new", instr_text({**functions, "_ZN3geo4areaEv": (2, [7, 1]), AWKWARD_NAMES[0]: [1]}))
    save("old", instr_text({**functions, "_ZN3geo4areaEv": [7], "geo_gone": [3]}))
    page.open("--max-functions=100", "old", "new")
    assert page.search("F 999_") == "1 of 100 match, and 4 of the 4,903 lighter functions"
    assert page.functions() == [f"f{i}_{padding}" for i in (4999, 3999, 2999, 1999, 999)]
    page.search("geo")
    assert page.texts("#functions-section td") == ["0.00%", "8", "7", "geo::area()"]
    assert sorted(page.texts("#changes-section td.text")) == ["new hash, grew", "vanished"]
    page.search("</script>")
    assert page.functions() == AWKWARD_NAMES[:1]
    assert "and 1,000 of the 4,903 lighter functions; more of those match" in page.search("x")
    assert page.search("vanished").startswith("0 of 100 match, and 0 of")


def test_covered_source_and_where_it_went(page):
    build_ledger("cpp", "-fprofile-instr-generate", "-fcoverage-mapping")
    run("./ledger", 1000, env={"LLVM_PROFILE_FILE": "p"})
    page.open("p")
    assert "profiled binary" in page.find("#source-note").text
    Path("moved").mkdir()
    Path("ledger.cpp").rename("moved/ledger.cpp")
    assert "--source-prefix" in page.open("--binary=ledger", "p")
    assert "no such source file" in page.find("#source-note").text

    page.open("--binary=ledger", f"--source-prefix={Path.cwd()}=moved", "p")
    source = page.source()
    assert (source["return price + price / 5;"], source["return total;"], source["namespace ledger {"]) == (
        "700",
        "0",
        "",
    )
    assert "std::vector<std::unique_ptr<ledger::Rule>> rules;" in source


def test_sampled_source_has_inlined_lines(page):
    page.open("--binary=ledger", sample_ledger("p"))
    assert page.source()["state ^= state >> 29;"] not in ("", "0")


def test_a_profile_in_which_nothing_ran(page):
    page.open(save("p", instr_text({"f": [0]})))
    assert page.functions() == ["f"] and "nothing ran" in page.find(".warning").text


def test_light_and_dark(page):
    page.open(save("p", NESTED))
    page.check_light_and_dark()


def test_mistakes():
    save("p", NESTED)
    assert "-o report.html" in profkit("report", "p", status=1).err
    assert "different things" in profkit("report", "p", save("q", instr_text({"f": [1]})), "-o", "r", status=1).err
    assert "not an ELF" in profkit("report", "--binary=q", "p", "-o", "r", status=1).err
    assert not Path("r").exists()

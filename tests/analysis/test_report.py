"""profkit report, in a real browser."""

import random
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest
from analysis.explaining import AWKWARD_NAMES, CONTEXTS, NESTED, build_ledger, instr_text, sample_ledger, save
from browsing import Page
from selenium.webdriver import Keys
from support import profkit, run

# Ends when the page has drawn its present address.
UNTIL_DRAWN = """
const done = arguments[0];
const check = () => (page.drawnAddress === location.href && !document.body.ariaBusy ? done() : setTimeout(check, 5));
setTimeout(check);
"""


class ReportPage(Page):
    """Each action returns when the page has been drawn."""

    def wait(self):
        self.browser.execute_async_script(UNTIL_DRAWN)

    def open(self, *arguments):
        """Returns the warnings."""
        warnings = profkit("report", *arguments, "-o", "report.html").err
        self.load(Path("report.html").resolve().as_uri())
        return warnings

    def load(self, address):
        """As someone does who was sent the address."""
        self.browser.get("about:blank")
        self.browser.get(address)
        self.wait()

    def history(self, step):
        getattr(self.browser, step)()
        self.wait()

    def press(self, *keys):
        for key in keys:
            super().press(key)
            self.wait()
        return self.browser.switch_to.active_element

    def click(self, text, within="body"):
        script = """return [...document.querySelectorAll(`${arguments[1]} :is(a, button, option)`)].find(
            (each) => each.textContent.startsWith(arguments[0]) && each.closest("[hidden]") === null)"""
        found = self.browser.execute_script(script, text, within)
        assert found, f"nothing to click says {text}"
        found.click()
        self.wait()

    def search(self, query):
        self.find("#search").send_keys(Keys.CONTROL + "a" + Keys.NULL + (query or Keys.BACKSPACE))
        self.wait()

    def state(self):
        return dict(parse_qsl(urlsplit(self.browser.current_url).fragment))

    def functions(self, tab="functions"):
        return self.texts(f"#{tab} td.name")

    def frames(self, tab="flame"):
        return self.texts(f"#{tab} .frame")

    def status(self):
        return self.find("#flame .status").text

    def opened(self):
        return "".join(self.texts("#details h2"))

    def calls(self, kind):
        cells = self.texts(f"#details .{kind} td")
        return list(zip(cells[1::2], cells[::2], strict=True))

    def source(self):
        """From the text of each line to its count."""
        cells = self.texts("#source .line td")
        return dict(zip(map(str.strip, cells[2::3]), cells[1::3], strict=True))

    def chosen_line(self):
        row = self.find("#source .line[aria-current]")
        area = self.find("#source .scroll").rect
        assert area["y"] <= row.rect["y"] < area["y"] + area["height"]
        return self.texts("#source .line[aria-current] .text")[0]


@pytest.fixture
def page(page):
    return ReportPage(page.browser)


def build_two_files(*flags, edit=""):
    save("main.c", "int work(int n);\nint main(void) {\n  return work(1000) == 1;\n}\n")
    padding = "".join(f"int idle{i}(int n) {{\n  return n + {i};\n}}\n" for i in range(800))
    work = (
        f"int work(int n) {{\n  int sum = 0;\n{edit}  for (int i = 0; i < n; i++)\n    sum += i;\n  return sum;\n}}\n"
    )
    save("work.c", padding + work)
    run("clang-22", *flags, "main.c", "work.c", "-o", "app")


COVERAGE = ("-fprofile-instr-generate", "-fcoverage-mapping")


# ---- The table and the open function ----


def test_search_sort_and_details_by_keyboard(page):
    page.open(save("p", NESTED))
    assert page.texts("#summary dd") == ["2,000", "4", "0", "4", "10"]
    assert page.functions() == ["lex", "parse", "main", "geo::area()"]

    page.press("/", "GEO ()")
    assert page.functions() == ["geo::area()"]
    assert page.texts("#functions .count") == ["1 of 4 match"]
    page.press(Keys.ESCAPE)

    page.tab_to("With inlinees")
    page.press(Keys.ENTER)
    assert page.functions() == ["main", "parse", "lex", "geo::area()"]
    page.press(Keys.ENTER)
    assert page.functions()[0] == "geo::area()"

    page.tab_to("geo::area()")
    page.press(Keys.ENTER)
    assert page.texts("#details dd") == ["250 (12.50%)", "250 (12.50%)", "60", "60", "_ZN3geo4areaEv"]
    assert [page.press(Keys.TAB).text for _ in range(3)] == ["Close", "In the flame graph", "main"]
    assert page.press(Keys.ESCAPE).text == "geo::area()"
    assert not page.find("#details").is_displayed()


def test_the_tab_order_follows_the_layout(page):
    page.open(save("a", NESTED), save("b", NESTED.replace("lex:450", "lex:900")))
    stops = [page.press(Keys.TAB).rect for _ in range(15)]
    for before, after in zip(stops, stops[1:], strict=False):
        is_in_same_row = abs(before["y"] - after["y"]) < 12
        assert after["x"] > before["x"] if is_in_same_row else after["y"] > before["y"]


def test_callers_are_summed_and_a_cut_list_says_so(page):
    many = "".join(f"caller{i}:100:1\n 1: {i} hot:{i}\n" for i in range(1, 13))
    page.open(save("p", f"main:99:1\n 1: 7 hot:7\n 2: 8 hot:8\n 3: 9 hot:9 puts:2\n{many}hot:5000:1\n 1: 5000\n"))
    page.click("hot")
    assert page.calls("callers")[:2] == [("main", "24"), ("caller12", "12")]
    assert page.texts("#details .count") == ["the top 10 of 13", "none recorded"]
    page.click("Show more", "#details")
    assert len(page.calls("callers")) == 13
    page.click("main", "#details")
    assert page.calls("callees") == [("hot", "24"), ("puts", "2")]
    page.click("puts", "#details")
    assert "no counts of its own" in page.find("#details").text and "puts" not in page.functions()


def test_a_new_sort_starts_at_the_top_and_the_function_stays_open(page):
    page.open(save("p", instr_text({f"f{i:03}": [i] for i in range(250)})))
    page.click("Show more")
    page.click("f060")
    assert len(page.functions()) == 200
    scrolled = page.find("#functions .scroll")
    assert scrolled.get_property("scrollTop") > 0
    page.click("Function", "#functions")
    assert scrolled.get_property("scrollTop") == 0 and page.functions()[0] == "f000"
    assert [page.opened()] == page.texts("#functions [aria-current]") == ["f060"]


def test_all_of_many_functions_are_sorted_searched_and_linked(page):
    n_functions = 70_000  # more than one block of every column
    weights = random.Random(1).sample(range(10, 10**6), n_functions)
    text = "".join(f"f{i}:{weight}:1\n 1: {weight} f{(i + 1) % n_functions}:3\n" for i, weight in enumerate(weights))
    page.open(save("p", text + "aardvark:5:1\n 1: 5 zebra:4\nzebra:2:1\n 1: 2\n"))
    by_weight = [f"f{i}" for i in sorted(range(n_functions), key=weights.__getitem__)]
    assert page.functions() == by_weight[:-101:-1]
    page.click("Share")
    assert page.functions() == ["zebra", "aardvark", *by_weight[:98]]
    page.click("Function", "#functions")
    assert page.functions()[:3] == ["aardvark", "f0", "f1"]
    page.search("F6999")
    assert page.texts("#functions .count") == ["11 of 70,002 match"]

    page.load(page.browser.current_url + "&fn=zebra")
    assert page.calls("callers") == [("aardvark", "4")]
    page.click("In the flame graph")
    assert page.frames() == ["all", "zebra"]


def test_a_name_is_found_as_the_table_shows_it(page):
    long_name = "_ZN4text4rankERKSt6vectorINSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEESaIS6_EES8_"
    page.open(save("p", instr_text({long_name: [3], "a.c;_ZL4halfi": [2], "-[Box setWidth:height:]": [1]})))
    shown = page.functions()
    assert "<...>" in shown[0]
    for name, query in [*zip(shown, shown, strict=True), (shown[0], "char_traits<char>"), (shown[1], "_ZL4halfi")]:
        page.search(query)
        assert page.functions() == [name]


def test_a_rust_name_is_shown_without_its_codegen_unit(page):
    unit = "app.dccd12dc05365b78-cgu.0;"
    page.open(save("p", instr_text({f"{unit}_ZN3app3sum17h4df0f8566d743d81E": [2], "a.c;half": [1]})))
    assert page.functions() == ["app::sum", "a.c;half"]
    page.click("app::sum")
    assert page.texts("#details .names dd")[0] == f"{unit}app::sum"
    page.click("In the flame graph")
    assert page.frames() == ["all", "app", "sum"]


def test_names_stay_text_and_counts_exact(page):
    page.open(save("<b>p", instr_text(dict.fromkeys(AWKWARD_NAMES, [2**60 + 1]))))
    assert page.functions() == AWKWARD_NAMES
    assert page.texts("#functions td")[1] == f"{2**60 + 1:,}"
    assert AWKWARD_NAMES[0] in page.texts(".warning")[0]
    for name in AWKWARD_NAMES[2], AWKWARD_NAMES[5]:
        page.click(name, "#functions")
        page.history("refresh")
        assert page.opened() == name
    page.click("In the flame graph")
    assert page.browser.title.startswith("<b>p") and len(page.texts("script:not([type]), img, b")) == 1


@pytest.mark.parametrize("width", [550, 400, 320])
def test_names_are_the_last_column_to_go(page, width):
    def check(tab):
        name = page.find(f"#{tab} td.name").rect
        assert name["width"] > 0.4 * width and name["x"] + name["width"] <= width
        assert page.find("html").get_property("scrollWidth") <= width

    page.open(save("a", NESTED), save("b", NESTED.replace("lex:450", f"lex:{10**15}")))
    with page.narrowed(width):
        check("changes")
        page.click("Functions")
        page.click("lex", "#functions")
        check("functions")


# ---- The address ----


def test_the_state_survives_reloading_and_follows_back_and_forward(page):
    def seen():
        shown = "section:not([hidden]) :is(td.name, .frame, [aria-sort]), #tabs [aria-current], #details h2"
        return page.texts(shown), page.find("#search").get_property("value")

    page.open(save("p", NESTED))
    history = [seen()]
    page.search("ar")
    history.append(seen())
    for text, within in ("Function", "#functions"), ("parse", "#functions"), ("In the flame graph", "#details"):
        page.click(text, within)
        history.append(seen())
    assert page.state().keys() == {"tab", "q", "sort", "fn", "zoom"}
    address = page.browser.current_url

    page.history("refresh")
    assert seen() == history[-1]
    for expected in reversed(history[:-1]):
        page.history("back")
        assert seen() == expected
    for expected in history[1:]:
        page.history("forward")
        assert seen() == expected
    page.load(address)
    assert seen() == history[-1]


def test_an_address_that_does_not_fit_the_report(page):
    page.open(save("p", NESTED))
    address = page.browser.current_url
    page.load(address + "#tab=changes&sort=colour&fn=absent")
    assert page.functions()[0] == "lex" and "no such function" in page.find("#details").text
    for zoom in "999", "-1", "length", "1.5":
        page.load(f"{address}#tab=flame&zoom={zoom}")
        assert len(page.frames()) == 7


# ---- The flame graph ----


def test_the_flame_graph_zooms_by_keyboard_and_mouse(page):
    page.open(save("p", CONTEXTS))
    page.click("Flame graph")
    page.tab_to("all")
    whole = page.find("#flame .flame").rect["width"]
    log = page.press(Keys.DOWN, Keys.DOWN, Keys.RIGHT)
    assert page.status() == "6.00%, 60: log"
    assert log.rect["width"] == pytest.approx(0.06 * whole, abs=1)

    assert page.press(Keys.ENTER).rect["width"] == pytest.approx(page.find("#flame .flame").rect["width"], abs=1)
    assert (page.frames(), page.opened()) == (["all", "main", "log", "lex"], "log")
    page.press(Keys.ESCAPE)
    assert (len(page.frames()), page.opened()) == (4, "")
    page.press(Keys.ESCAPE)
    assert len(page.frames()) == 7
    page.find(".frame.inlined").click()
    page.wait()
    assert page.frames() == ["all", "main", "parse", "lex"]


def test_thin_frames_are_reached_by_search_keyboard_and_mouse(page):
    page.open(save("p", instr_text({"huge": [10**6], "tiny_a": [3], "tiny_b": [2], "speck": [1]})))
    page.click("Flame graph")
    assert page.frames() == ["all", "huge"]
    page.tab_to("all")
    assert page.press(Keys.DOWN, Keys.RIGHT).text == "tiny_a"
    assert page.press(Keys.RIGHT, Keys.RIGHT).text == "speck"
    page.press(Keys.ESCAPE)

    page.search("tiny")
    assert page.texts("#flame .count") == ["2 frames found, 0.00% in all"]
    assert page.press(Keys.ENTER).text == "tiny_a"
    assert page.press("n").text == "tiny_b"
    assert page.texts(".frame.match") == ["tiny_b"]
    page.press(Keys.ESCAPE)
    page.find(".thin.match").click()
    page.wait()
    assert page.status() == "0.00%, 3: tiny_a"


SCOPES = {
    "_ZN3geo3BoxIiE4areaEv": ["geo", "Box<int>", "area()"],
    "_ZN3geo4halfIiEET_S1_": ["geo", "half<int>(int)"],
    "_ZN3geoltENS_1PES0_": ["geo", "operator<(geo::P, geo::P)"],
    "a.c;helper": ["a.c", "helper"],
    "old.c:helper": ["old.c", "helper"],
    "_Z4nameB5cxx11v": ["name[abi:cxx11]()"],
    "_ZN3geo4nameB5cxx11Ev": ["geo", "name[abi:cxx11]()"],
    "-[Box setWidth:height:]": ["-[Box setWidth:height:]"],
    "box.m:+[Box(Sizes) boxWithWidth:]": ["box.m", "+[Box(Sizes) boxWithWidth:]"],
    "C:\\Program Files (x86)\\a.c;helper": ["C:\\Program Files (x86)\\a.c", "helper"],
    "D:\\src\\b.c:helper": ["D:\\src\\b.c", "helper"],
    "caf\u00e9.cpp;_ZN12_GLOBAL__N_14stepEv": ["(anonymous namespace)", "step()"],
    "_RINvCs1234_5crate4swapmEB2_": ["crate", "swap::<u32>"],
}


def test_instrumented_functions_have_one_frame_each_under_their_scopes(page):
    page.open(save("p", instr_text(dict.fromkeys(SCOPES, [1]))))
    address = page.browser.current_url
    for symbol, expected in SCOPES.items():
        page.browser.get(f"{address}#{urlencode({'fn': symbol})}")
        page.wait()
        page.click("In the flame graph")
        assert page.frames() == ["all", *expected]


# ---- Comparing ----


def test_changes_sort_by_size_growth_and_shrinkage(page):
    save("a", instr_text({"up": [10], "same": [20], "edited": (1, [20]), "gone": [50]}))
    save("b", instr_text({"up": [55], "same": [20], "edited": (2, [20]), "new": [5]}))
    page.open("a", "b")
    assert page.texts("#summary dd")[-1] == "70.00%"
    assert page.functions("changes") == ["gone", "up", "new", "edited"]
    assert page.texts("#changes td.text") == ["vanished", "grew", "appeared", "new hash"]
    page.click("Grew most")
    assert page.functions("changes") == ["up", "new", "edited", "gone"]
    page.click("Shrank most")
    assert page.functions("changes") == ["gone", "edited", "new", "up"]
    page.click("gone", "#changes-table")
    page.click("In the flame graph")
    assert page.frames("changes") == ["all", "gone"]
    page.click("Functions")
    assert "gone" not in page.functions()


def test_the_differential_flame_graph(page):
    save("a", "[main]:20:1\n 1: 20\n[main:1 @ parse]:30:1\n 1: 30\n[main:2 @ gone]:50:1\n 1: 50\n")
    save("b", "[main]:40:1\n 1: 40\n[main:7 @ parse]:160:1\n 1: 160\n")
    page.open("a", "b")
    whole, main, parse, gone = page.browser.find_elements("css selector", "#changes .frame")
    assert parse.get_attribute("title") == "+50.00%, from 30.00% to 80.00%: parse"
    assert gone.get_attribute("title") == "-50.00%, from 50.00% to 0.00%: gone"
    assert gone.rect["width"] == pytest.approx(0.25 * whole.rect["width"], abs=1)

    def redness(frame):
        _, red, _, blue = frame.value_of_css_property("background-color").rstrip(")").split()
        return float(red) - float(blue)

    assert redness(parse) > 0.2 and redness(gone) < -0.2 and abs(redness(main)) < 0.05


# ---- Source ----


def test_covered_source_and_where_it_went(page):
    build_ledger("cpp", *COVERAGE)
    run("./ledger", 1000, env={"LLVM_PROFILE_FILE": "p"})
    page.open("p")
    page.click("Source")
    assert "profiled binary" in page.find("#source .notes").text
    Path("moved").mkdir()
    Path("ledger.cpp").rename("moved/ledger.cpp")
    assert "--source-prefix" in page.open("--binary=ledger", "p")
    page.click("Source")
    assert "no such source file" in page.find("#source .notes").text

    page.open("--binary=ledger", f"--source-prefix={Path.cwd()}=moved", "p")
    page.click("Source")
    source = page.source()
    assert (source["return price + price / 5;"], source["return total;"], source["namespace ledger {"]) == (
        "700",
        "0",
        "",
    )
    assert "std::vector<std::unique_ptr<ledger::Rule>> rules;" in source


def test_a_lead_from_a_sampled_function_to_its_caller_and_source_and_back(page):
    page.open("--binary=ledger", sample_ledger("p"))
    page.click("Source")
    assert page.source()["state ^= state >> 29;"] not in ("", "0")
    page.click("Functions")
    hottest = page.functions()[0]
    page.click(hottest, "#functions")
    page.click("Source: ", "#details")
    page.chosen_line()
    assert page.texts("#source .function[aria-current]") == [hottest]
    caller, _ = page.calls("callers")[0]
    page.click(caller, "#details .callers")
    assert hottest in dict(page.calls("callees"))
    page.click(hottest, "#source")
    page.click("In the flame graph")
    assert hottest in page.status()


@pytest.mark.parametrize("flags", [COVERAGE, ("-fprofile-generate", "-g")], ids=["coverage", "ir"])
def test_the_chosen_file_and_line_follow_the_address(page, flags):
    build_two_files(*flags)
    run("./app", env={"LLVM_PROFILE_FILE": "p"})
    page.open("--binary=app", "p")
    page.click("work", "#functions")
    page.click("Source: work.c:2401")
    page.history("refresh")
    assert page.chosen_line() == "int work(int n) {"
    page.browser.execute_script("arguments[0].scrollTop = 0", page.find("#source .scroll"))
    page.click("Source: work.c:2401")
    assert page.chosen_line() == "int work(int n) {"
    page.find("select").send_keys(Keys.ESCAPE)
    page.wait()
    assert page.opened() == ""
    page.click("Earlier lines")
    assert "int idle0(int n) {" not in page.source() and "int idle200(int n) {" in page.source()

    page.click(str(Path("main.c").resolve()), "#source")
    page.browser.get(Path(save("elsewhere.html", "<p>Another page</p>")).resolve().as_uri())
    page.history("back")
    assert page.find("select").get_property("value").endswith("main.c")
    assert page.source()["int main(void) {"] == "1"
    page.history("back")
    assert page.find("select").get_property("value").endswith("work.c") and "int main(void) {" not in page.source()


def test_a_binary_that_no_longer_matches_is_warned_of_beside_its_counts(page):
    build_two_files(*COVERAGE)
    run("./app", env={"LLVM_PROFILE_FILE": "p"})
    build_two_files(*COVERAGE, edit="  if (n < 0) return 0;\n")
    assert "mismatched data" in page.open("--binary=app", "p")
    page.click("work", "#functions")
    page.click("No source line: see the warning")
    assert page.texts("#tabs [aria-current]") == ["Source \u26a0"]
    warning = page.find("#source .warning").text
    assert "1 function has mismatched data" in warning and "work" in warning


def test_a_binary_that_matches_is_not_called_stale():
    sample_ledger("p", "-fpseudo-probe-for-profiling")
    assert "stale" not in profkit("report", "--binary=ledger", "p", "-o", "r").err


def test_every_binary_is_used(page):
    build_two_files(*COVERAGE)
    run("clang-22", *COVERAGE, "-shared", "-fPIC", "work.c", "-o", "libwork.so")
    run("clang-22", *COVERAGE, "main.c", "./libwork.so", "-o", "app")
    run("./app", env={"LLVM_PROFILE_FILE": "raw/%m.profraw"})
    profkit("merge", "raw", "-o", "p")
    page.open("--binary=app", "--binary=libwork.so", "p")
    assert [Path(path).name for path in page.texts("option")] == ["work.c", "main.c"]


# ---- Names ----

MIXED_NAMES = {
    "?area@Box@geo@@QEBAHXZ": [6],
    "C:\\a.cpp;?half@@YAHH@Z": [5],
    "_ZN3geo3BoxISt6vectorIiSaIiEEE4sizeEv": [4],
    "_RNvCs1234_5crate3run": [3],
    "main": [2],
    "?damaged": [1],
}


def test_a_demangler_of_microsoft_names_adds_to_the_built_in_ones(page):
    assert page.open("--demangler=llvm-undname-22", save("p", instr_text(MIXED_NAMES))).count("error") == 1
    assert page.functions() == [
        "public: int __cdecl geo::Box::area(void) const",
        "C:\\a.cpp;int __cdecl half(int)",
        "geo::Box<std::vector<int, std::allocator<int> > >::size()",
        *["crate::run", "main", "?damaged"],
    ]
    page.click("public: int")
    page.click("In the flame graph")
    assert page.frames() == ["all", "geo", "Box", "area(void) const"]


def test_a_demangler_with_arguments_and_one_that_fails(page):
    save("p", instr_text(MIXED_NAMES))
    assert page.open("--demangler=llvm-cxxfilt-22", "--demangler=--no-params", "p") == ""
    assert page.functions()[2] == "geo::Box<std::vector<int, std::allocator<int>>>::size"
    assert "one line for each name" in page.open("--demangler=head", "--demangler=-1", "p")
    assert page.functions()[:4:3] == ["?area@Box@geo@@QEBAHXZ", "crate::run"]
    assert "ended with status 1" in profkit("report", "--demangler=false", "p", "-o", "r").err


def test_coverage_runs_its_demangler_in_the_same_way():
    build_ledger("cpp", *COVERAGE)
    run("./ledger", 10, env={"LLVM_PROFILE_FILE": "p"})
    arguments = ["cov", "report", "-instr-profile=p", "-show-functions", "ledger", "ledger.cpp"]
    assert "ledger::" not in profkit(*arguments).out
    assert "ledger::" in profkit(*arguments, "-Xdemangler=llvm-cxxfilt-22").out


# ---- The whole ----


def test_a_limit_keeps_the_heaviest_functions_and_says_so(page):
    page.open("--max-functions=3", save("p", instr_text({f"_ZN1n2f{i}Ev": [i] for i in range(10)})))
    assert "the heaviest 3 of 10 functions" in page.find("#warnings").text
    assert page.functions() == ["n::f9()", "n::f8()", "n::f7()"]
    page.click("Flame graph")
    assert page.frames() == ["all", "n", "f9()", "f8()", "f7()"]
    page.open("--max-functions=2", save("q", CONTEXTS))
    page.click("Flame graph")
    assert page.frames() == ["all", "main", "parse"]


def test_a_profile_in_which_nothing_ran(page):
    page.open(save("p", instr_text({"f": [0]})))
    assert page.functions() == ["f"] and "nothing ran" in page.find(".warning").text
    page.click("f", "#functions")
    assert "Not in the flame graph" in page.find("#details").text
    page.open(save("empty", ":ir\n"))
    page.click("Flame graph")
    assert page.frames() == ["all"]


def test_light_and_dark(page):
    page.open(save("p", NESTED))
    page.check_light_and_dark()


def test_mistakes():
    def refusal(*arguments):
        return profkit("report", *arguments, "-o", "r", status=1).err

    save("p", NESTED)
    assert "-o report.html" in profkit("report", "p", status=1).err
    assert "different things" in refusal("p", save("q", instr_text({"f": [1]})))
    assert "not an ELF" in refusal("--binary=q", "p")
    assert "--arch needs --binary" in refusal("--arch=arm64", "p")
    assert "./absent" in refusal("--demangler=./absent", "p")
    assert "choose one" in refusal("--demangler=cat", "--no-demangle", "p")
    assert not Path("r").exists()

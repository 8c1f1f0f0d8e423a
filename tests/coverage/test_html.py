"""The coverage pages, in a real browser."""

from pathlib import Path

from selenium.webdriver import Keys
from support import profkit, run

from coverage import shop

OBJECTS = ["-object=build/few", "-object=build/many"]


def show(page, *flags):
    shop.build(flags=["-fcoverage-mcdc"])
    shop.run_tests()
    shop.cov("show", *OBJECTS, "-format=html", "-o", "html", *flags)
    page.visit("html/index.html")


def names(page):
    return page.texts("#index tbody td:first-child")


def test_the_index_has_folders_with_totals_and_sorts_and_searches(page):
    show(page)
    assert names(page) == ["src/price.c", "tests/", "few.c", "many.c"]
    assert page.texts(".folder td")[2] == "100.00% (7/7)"
    page.tab_to("tests/")
    page.press(Keys.ENTER)
    assert names(page) == ["src/price.c", "tests/"]
    page.press(Keys.ENTER)

    page.find("th:nth-child(5) button").click()
    assert names(page) == ["tests/", "many.c", "few.c", "src/price.c"]
    page.press(Keys.ENTER)
    assert names(page)[0] == "src/price.c"

    page.press("/", "TEST ny")
    assert names(page) == ["tests/many.c"] and page.texts("#found") == ["1 of 3 match"]
    assert page.texts("tfoot td")[2].strip() == "68.42% (13/19)"


def test_keys_and_links_lead_to_lines(page):
    show(page, "-show-branches=count", "-show-mcdc")
    page.find("a[href$='price.c.html']").click()

    def selected_line(*keys):
        page.press(*keys)
        return page.browser.current_url.partition("#")[2]

    assert [selected_line("l") for _ in range(4)] == ["L3", "L5", "L12", "L3"]
    assert selected_line("L") == "L12"
    page.find("#L7 a").click()
    assert page.texts(":target > .line-number") == ["7"]
    assert selected_line("b") == "L7" and page.texts(".selected") == ["False: 0"]
    assert page.texts(".decision tr:last-child td") == ["Covered by", "1 and 2", "no pair", ""]
    assert page.texts("#L3 .red") == ["        count = 0;"]
    page.find("nav a").click()
    assert "src/price.c" in names(page)


def test_an_index_for_each_folder(page):
    show(page, "-show-directory-coverage")
    assert names(page) == ["src/price.c", "tests/"]
    page.find("tbody tr:last-child a").click()
    assert names(page) == ["few.c", "many.c"]
    page.find("tbody a").click()
    assert page.texts(".source-name-title") == [str(Path("tests/few.c").resolve())]


def test_narrow_windows_and_dark_mode(page):
    show(page)
    with page.narrowed(400):
        cells = page.browser.find_elements("css selector", "#index tbody tr:first-child td")
        assert [cell.text.strip() for cell in cells if cell.is_displayed()] == ["src/price.c", "50.00% (6/12)"]
        assert page.browser.execute_script("return document.documentElement.scrollWidth") <= 400
    page.check_light_and_dark()


def test_names_and_source_stay_text(page):
    line = 'int main() { return *"</pre><script>alert(1)</script>&amp;"; }'
    name = "<img src=x> #?%41'.c"
    run("clang-22", *shop.COVERAGE, shop.write(name, line + "\n"), "-o", "a")
    profkit("cov", "show", "a", "-empty-profile", "-format=html", "-o", "html", "-project-title=<i>&")
    page.visit("html/index.html")
    assert page.texts("h1") == ["<i>&"] and names(page)[0].endswith(name)
    page.find("tbody a").click()
    assert page.texts("td.code") == [line] and page.browser.title == name
    assert len(page.texts("script, img, i")) == 1

    Path("one.html").write_bytes(profkit("cov", "show", "a", "-empty-profile", "-format=html").stdout)
    page.visit("one.html")
    page.press("l")
    assert page.texts("td.code") == [line] and len(page.texts(".selected")) == 1

"""Uses an HTML report in headless Chromium, as a reader would, and saves screenshots.

    check_page.py small|large|tests PAGE SCREENSHOT_FOLDER

tests/cli/verify/html.rs makes the pages. Beside the small one lie the JSON report and the terminal's text.
"""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from webdriver import ENTER, Browser, chromium

CONTROLS = "['from', 'to', 'show', 'search'].map((id) => document.getElementById(id).value)"


def listed(browser: Browser) -> list[str]:
    return list(browser.texts("#stages summary b"))


def is_on_screen(browser: Browser, key: str) -> bool:
    """Whether the row or the section that the address calls `key` starts in the window."""
    top = browser.value(f"document.querySelector('[data-at={json.dumps(key)}]').getBoundingClientRect().top")
    return bool(-1 <= top < browser.value("innerHeight") - 20)


def arrivals(browser: Browser) -> Iterator[str]:
    """Comes back to the present address in each way that a reader can."""
    address = browser.value("location.href")
    browser.send("/refresh")
    yield "reload"
    browser.send("/url", url="about:blank")
    browser.send("/back")
    yield "Back"
    browser.send("/url", url="about:blank")
    browser.send("/url", url=address)
    yield "link"


def check_counts(browser: Browser, page: Path) -> None:
    """The page agrees with the other formats, and each number is the length of the list behind it."""
    report, terminal = json.loads(page.with_suffix(".json").read_text()), page.with_suffix(".txt").read_text()
    causes = [[len(cause["stages"]), cause["title"]] for cause in report["causes"]]
    shown = zip(browser.texts("#cause-list .size"), browser.texts("#cause-list .title"))
    assert [[int(size.split()[0]), title] for size, title in shown] == causes[:6]
    steps = re.findall(r"(?m)^  (3\S+ to 3\S+) +(\d.*)", terminal)
    assert len(steps) == 2
    assert browser.texts("#by-upgrade button") == ["".join(step) for step in steps]

    failing = {(one["id"], one["stage"]) for one in report["results"] if one["reason"] and not one["accepted"]}
    tiles = browser.value("[...document.querySelectorAll('#tiles button')].map((tile) => tile.value)")
    assert tiles == ["failing", "accepted", "drifted", "now-fails", "warned", "reproduced"]
    sizes = [int(size) for size in browser.texts("#tiles b")]
    assert sizes[:2] == [len(failing), 1]
    _, accepted, drifted, _, _, reproduced = sizes
    heading = browser.texts(".totals")[0]
    assert (
        f": {reproduced} stages reproduced on all" in heading and f", {drifted} drifted ({accepted} finding" in heading
    )
    assert heading.endswith("1 withheld") and browser.texts("#withheld p") == ["Withheld: steady fixed"], heading
    assert browser.texts("#cause-list .aside")[0].startswith("same on 3.12.14, differs on ")
    for tile, size in zip(tiles, sizes):
        browser.click(f"#tiles [value={tile}]")
        assert len(listed(browser)) == size, tile

    def plain(names: Iterable[str]) -> set[str]:
        return {name for name in names if not name.startswith("hostile")}

    warned = {(one["id"], one["stage"]) for one in report["results"] if one.get("warnings")}
    for tile, stages in (("failing", failing), ("warned", warned)):
        browser.click(f"#tiles [value={tile}]")
        assert plain(listed(browser)) == plain(map(" ".join, stages)), tile


def check_address(browser: Browser) -> None:
    browser.click("#from option", "3.12.14")
    pair = ["3.12.14", "3.14.8", "changed", ""]
    assert browser.value(CONTROLS) == pair
    changed = ["UP-1 fixed", "UP-1 broken", "UP-2 broken", "UP-3 broken", "UP-4 broken"]
    assert listed(browser) == changed
    assert len(browser.texts("#cause-list summary")) == 3

    browser.press("/imghdr")
    browser.click("#stages summary", "UP-4")
    address = browser.value("location.href")
    for arrive in (
        lambda: browser.send("/refresh"),
        lambda: (browser.send("/url", url="about:blank"), browser.send("/back")),
    ):
        arrive()
        assert browser.value("location.href") == address
        assert browser.value(CONTROLS) == [*pair[:3], "imghdr"]
        assert listed(browser) == changed[3:]
        assert browser.texts("#stages [open] summary b") == ["UP-4 broken"]
    assert browser.texts("[open] .marked") == ["import imghdr"]
    assert "/3.14.8/" in browser.texts("[open] .rerun pre")[0]
    browser.send("/back")
    assert (browser.value(CONTROLS), listed(browser)) == (pair, changed)

    browser.press("/shares")
    assert listed(browser) == []
    assert "The filters hide 1 stage" in browser.texts("#hidden-matches")[0]
    browser.tab_to("#hidden-matches button")
    browser.press(ENTER)
    assert listed(browser) == ["UP-6 broken"]


def check_stages(browser: Browser, url: str) -> None:
    browser.send("/url", url=f"{url}#to=3.14.8&open=steady/broken&open=digit/broken&open=accent/broken")
    assert browser.texts("#stages [open] .outcome.drifted mark")[:4] == ["2", "3", "caf\\u00e9", "cafe\\u0301"]
    browser.send("/url", url=f"{url}#to=3.14.8&open=steady/broken")
    (steady,) = browser.texts("#stages [open] .detail")
    assert all(part in steady for part in ("It is true.", "def solve(): return True", "pass only")), steady
    browser.devtools("Browser.grantPermissions", permissions=["clipboardReadWrite", "clipboardSanitizedWrite"])
    browser.click("[open] .rerun button")
    copied = browser.send("/execute/async", script="navigator.clipboard.readText().then(arguments[0])", args=[])
    assert copied.startswith("failmap verify ") and "--id steady" in copied and "/3.14.8/" in copied, copied

    browser.click("#warnings button")
    assert listed(browser) == ["UP-5 broken"]
    browser.send("/url", url=f"{url}#search=hostile&to=no+such+Python&show=constructor")
    browser.click("#stages summary")
    assert "<script>alert(1)</script>" in browser.texts("#stages [open] .detail")[0]
    assert browser.value("document.querySelectorAll('script, img').length") == 2, "the data and the page's own script"


def check_looks(browser: Browser, url: str, shots: Path) -> None:
    browser.send("/url", url=f"{url}#open=UP-6/broken")
    backgrounds = set()
    for width, scheme in ((1280, "light"), (320, "dark")):
        browser.emulate(width, 2600, scheme)
        assert browser.value("document.documentElement.scrollWidth <= innerWidth")
        assert browser.value("document.querySelector('#by-python .bar').offsetWidth") > 250
        backgrounds.add(browser.value("getComputedStyle(document.body).backgroundColor"))
        browser.screenshot(shots / f"small-{width}-{scheme}.png")
    assert len(backgrounds) == 2

    browser.send("/url", url=f"{url}#to=3.14.8")
    for scheme in ("light", "dark"):
        browser.emulate(1280, 900, scheme)
        cell = "getComputedStyle(document.querySelector('.aside-of-choice'))"
        text, opacity, page = browser.value(
            f"[{cell}.color, {cell}.opacity, getComputedStyle(document.body).backgroundColor]"
        )
        darker, lighter = sorted(map(luminance, (text, page)))
        assert opacity == "1" and (lighter + 0.05) / (darker + 0.05) >= 4.5, (scheme, text, page)


def luminance(colour: str) -> float:
    """As WCAG defines it, for `rgb(R, G, B)`."""
    parts = [int(part) / 255 for part in re.findall(r"\d+", colour)]
    red, green, blue = (part / 12.92 if part <= 0.04045 else ((part + 0.055) / 1.055) ** 2.4 for part in parts)
    return float(0.2126 * red + 0.7152 * green + 0.0722 * blue)


def check_shared_causes(browser: Browser, url: str) -> None:
    browser.send("/url", url="about:blank")
    browser.send("/url", url=url)
    titles = browser.texts("#cause-list .title")
    browser.click("#cause-list summary", titles[2])
    key = browser.value("document.querySelectorAll('#cause-list details')[2].dataset.at")
    for way in arrivals(browser):
        assert browser.texts("#cause-list [open] .title") == [titles[0], titles[2]], way
        assert is_on_screen(browser, key), way


def check_small(browser: Browser, page: Path, shots: Path) -> None:
    check_counts(browser, page)
    check_address(browser)
    check_stages(browser, page.as_uri())
    check_shared_causes(browser, page.as_uri())
    check_looks(browser, page.as_uri(), shots)


def check_large(browser: Browser, page: Path, shots: Path) -> None:
    assert browser.texts("#count") == ["Showing 100 of 100,000 stages"]
    assert browser.value("document.querySelectorAll('*').length") < 3000
    assert browser.texts("#stages [open] summary b") == ["FX-13 broken"]
    browser.screenshot(shots / "large.png")
    browser.click("#more")
    assert browser.texts("#count") == ["Showing 200 of 100,000 stages"]
    browser.press("/fx-99999")
    assert listed(browser) == ["FX-99999 broken"]
    assert "99,987 stages are not in this page" in browser.texts("#unsearched")[0]
    browser.send("/url", url=f"{page.as_uri()}#open=FX-99999/broken")
    assert "left out" in browser.texts("#stages [open] .detail")[0]
    assert is_on_screen(browser, "FX-99999/broken") and listed(browser)[-2] == "FX-99998 broken"
    browser.click("#earlier")
    assert browser.texts("#count") == ["Showing 151 of 100,000 stages"]


def check_first_screen_of_tests(browser: Browser, shots: Path) -> None:
    heading = browser.texts(".totals")[0]
    assert heading.startswith("122 of 127 tests change from 3.12.14 to 3.14.8, for 2 causes (2 not checked, 1 skipped;")
    assert heading.endswith("1 input error") and "missing.jsonl" in browser.texts("#problems")[0]
    tiles = browser.value("[...document.querySelectorAll('#tiles button')].map((tile) => tile.value)")
    sizes = {
        "failing": 123,
        "accepted": 1,
        "drifted": 122,
        "now-fails": 121,
        "unchecked": 2,
        "reproduced": 2,
        "skipped": 1,
    }
    assert dict(zip(tiles, map(int, browser.texts("#tiles b")))) == sizes
    assert browser.texts("#cause-list .size") == ["121 tests", "1 test"]
    assert browser.texts("#cause-list .place")[0] == "src/shop/files.py:12"
    assert browser.texts("#cause-list [open] thead th") == ["", "3.12.14", "3.14.8"]
    assert browser.texts("#cause-list [open] .marked mark") == ["PurePosixPath(name).suffix"]
    assert browser.texts("#cause-list [open] td")[:3] == ["''", "'.'", "passed"]
    assert "src/shop/files.py:12" in browser.texts("#cause-list .next")[0]
    for width, height, scheme in ((390, 844, "dark"), (1280, 800, "light")):
        browser.emulate(width, height, scheme)
        assert browser.value("document.documentElement.scrollWidth <= innerWidth")
        browser.screenshot(shots / f"tests-{width}-{scheme}.png")
    assert browser.value("document.querySelector('#cause-list .next').getBoundingClientRect().bottom < innerHeight")
    assert not re.findall(r"(?i)\b(?:stages?|cases?|recorded)\b", browser.value("document.body.innerText"))


def check_tests(browser: Browser, page: Path, shots: Path) -> None:
    check_first_screen_of_tests(browser, shots)
    # The test that now passes comes first in the input.
    assert len(browser.texts("#stages .badge.now-fails")) == 100
    for number in (7, 110):
        if number > 100:
            browser.click("#more")
        name, before = listed(browser)[number], listed(browser)[number - 1]
        browser.click("#stages summary", name)
        for way in arrivals(browser):
            assert is_on_screen(browser, name.replace("::", "/", 1)), (number, way)
            assert listed(browser)[number - 1 : number + 1] == [before, name], (number, way)
            assert browser.texts("#stages [open] summary b")[-1] == name, (number, way)

    browser.click("#tiles [value=unchecked]")
    for way in arrivals(browser):
        assert is_on_screen(browser, "list") and len(listed(browser)) == 2, way
    assert browser.texts("#category option") == ["all (2)", "test_a.py (0)", "test_b.py (2)"]
    browser.click("#category option", "test_a.py")
    assert {"all (123)", "same (1)", "not checked (0)"} <= set(browser.texts("#show option"))
    browser.press("/test_calm")
    assert {"all (1)", "same (1)", "changed (0)"} <= set(browser.texts("#show option"))


def main(kind: str, page: Path, shots: Path) -> None:
    shots.mkdir(parents=True, exist_ok=True)
    with chromium() as browser:
        browser.send("/url", url=page.as_uri())
        {"small": check_small, "large": check_large, "tests": check_tests}[kind](browser, page, shots)
        errors = browser.send("/se/log", type="browser")
        assert errors == [], errors
        assert browser.value("performance.getEntriesByType('resource').length") == 0


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]).resolve(), Path(sys.argv[3]))

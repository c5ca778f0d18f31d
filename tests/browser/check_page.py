"""Uses an HTML report in headless Chromium, as a reader would, and saves screenshots.

    check_page.py small|large PAGE SCREENSHOT_FOLDER

tests/cli/verify/html.rs makes the pages. Beside the small one lie the JSON report and the terminal's text.
"""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Iterable
from pathlib import Path

from webdriver import ENTER, Browser, chromium

CONTROLS = "['from', 'to', 'show', 'search'].map((id) => document.getElementById(id).value)"


def listed(browser: Browser) -> list[str]:
    return list(browser.texts("#stages summary b"))


def check_counts(browser: Browser, page: Path) -> None:
    """The page agrees with the other formats, and each number is the length of the list behind it."""
    report, terminal = json.loads(page.with_suffix(".json").read_text()), page.with_suffix(".txt").read_text()
    causes = [[len(cause["stages"]), cause["title"]] for cause in report["causes"]]
    shown = zip(browser.texts("#cause-list .size"), browser.texts("#cause-list .size + span"))
    assert [[int(size.split()[0]), title] for size, title in shown] == causes[:6]
    steps = re.findall(r"(?m)^  (3\S+ to 3\S+) +(\d.*)", terminal)
    assert len(steps) == 2
    assert browser.texts("#by-upgrade button") == ["".join(step) for step in steps]

    failing = {(one["id"], one["stage"]) for one in report["results"] if one["reason"] and not one["accepted"]}
    tiles = browser.value("[...document.querySelectorAll('#tiles button')].map((tile) => tile.value)")
    assert tiles == ["failing", "accepted", "drifted", "warned", "reproduced"]
    sizes = [int(size) for size in browser.texts("#tiles b")]
    assert sizes[:2] == [len(failing), 1]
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
    changed = ["UP-1 broken", "UP-1 fixed", "UP-2 broken", "UP-3 broken", "UP-4 broken"]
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


def check_small(browser: Browser, page: Path, shots: Path) -> None:
    check_counts(browser, page)
    check_address(browser)
    check_stages(browser, page.as_uri())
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


def main(kind: str, page: Path, shots: Path) -> None:
    shots.mkdir(parents=True, exist_ok=True)
    with chromium() as browser:
        browser.send("/url", url=page.as_uri())
        {"small": check_small, "large": check_large}[kind](browser, page, shots)
        errors = browser.send("/se/log", type="browser")
        assert errors == [], errors
        assert browser.value("performance.getEntriesByType('resource').length") == 0


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]).resolve(), Path(sys.argv[3]))

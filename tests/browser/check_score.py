"""Uses the page of a score in headless Chromium, as a reader would, and saves screenshots.

    check_score.py PAGE SCREENSHOT_FOLDER

tests/cli/score/page.rs makes the page.
"""

from __future__ import annotations

import sys
from pathlib import Path

from webdriver import Browser, chromium

SHOWN = "[...document.querySelectorAll('.sample')].filter((one) => one.offsetHeight).map((one) => +one.dataset.line)"


def check_reasons(browser: Browser, url: str) -> None:
    browser.click("#tasks a", "EX-3")
    assert browser.value(SHOWN) == [7, 8, 9]
    assert len(browser.texts(".task:not([hidden]) .contract")[0]) > 20
    browser.click("[data-line='8'] summary span")
    labels = browser.texts("[data-line='8'] dt")
    assert [labels.count(label) for label in ("call", "expected", "got")] == [2, 2, 2], labels
    assert browser.texts("[data-line='8'] dd")[0].startswith("solve(")
    assert browser.texts("[data-line='9'] pre")[0].strip()

    # The marked line has the number that the result names, also below the signature that a body was given.
    browser.send("/url", url=f"{url}#line=10")
    assert "ZeroDivisionError at line 2" in browser.texts("[data-line='10'] [open] summary")[0]
    assert browser.value("document.querySelector('[data-line=\"10\"] mark').previousSibling.textContent") == "2  "
    assert "/ 0" in browser.texts("[data-line='10'] mark")[0]


def check_filters(browser: Browser, url: str) -> None:
    browser.send("/url", url=f"{url}#status=no+such+status")
    assert len(browser.value(SHOWN)) == 12
    browser.click("#status option", "any but passed")
    assert browser.value(SHOWN) == [3, 10, 11, 5, 8, 9, 12]
    browser.click("#search")
    browser.press("valueerror")
    assert browser.value(SHOWN) == [5]
    browser.send("/refresh")
    assert (browser.value(SHOWN), browser.texts("#count")) == ([5], ["Showing 1 of 12"])

    browser.click("[data-line='5'] summary a")
    address = browser.value("location.href")
    browser.send("/url", url="about:blank")
    browser.send("/url", url=address)
    assert browser.value("[...document.querySelectorAll('[open]')].map((one) => +one.parentNode.dataset.line)") == [5]
    browser.click("#all")
    assert len(browser.value(SHOWN)) == 12
    assert "<script>alert(1)</script>" in browser.texts("[data-line='11'] pre")[0]
    assert browser.value("document.querySelectorAll('script, img').length") == 1


def check_looks(browser: Browser, url: str, shots: Path) -> None:
    browser.send("/url", url=url)
    browser.value(
        "document.querySelectorAll('[data-status]:not([data-status=passed]) details').forEach((it) => it.open = true)"
    )
    for width, height, scheme in ((1280, 2600, "light"), (390, 3000, "dark")):
        browser.emulate(width, height, scheme)
        assert browser.value("document.documentElement.scrollWidth <= innerWidth")
        heads = "[...document.querySelectorAll('th')].filter((head) => head.textContent == 'pass@1')"
        assert browser.value(f"{heads}.map((head) => head.getBoundingClientRect().right < innerWidth)") == [True] * 3
        browser.screenshot(shots / f"score-{width}-{scheme}.png")


def main(page: Path, shots: Path) -> None:
    shots.mkdir(parents=True, exist_ok=True)
    with chromium() as browser:
        browser.send("/url", url=page.as_uri())
        check_reasons(browser, page.as_uri())
        check_filters(browser, page.as_uri())
        check_looks(browser, page.as_uri(), shots)
        errors = browser.send("/se/log", type="browser")
        assert errors == [], errors


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]))

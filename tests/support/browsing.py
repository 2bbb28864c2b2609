"""Driving the pages in Chromium, and measuring what they draw."""

import shutil
from contextlib import contextmanager

import numpy as np

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]

OVERLAPS = """(selector) => {
    const boxes = [...document.querySelectorAll(selector)].filter((x) => x.textContent)
        .map((x) => [x.textContent, x.getBoundingClientRect()]);
    const cross = (a, b) => a.left < b.right - 0.5 && b.left < a.right - 0.5
        && a.top < b.bottom - 0.5 && b.top < a.bottom - 0.5;
    const pairs = boxes.flatMap(([name, a], k) => boxes.slice(0, k)
        .filter(([, b]) => cross(a, b)).map(([other]) => [name, other]));
    return [boxes.length, Math.min(...boxes.map(([, box]) => box.height)), pairs];
}"""


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@contextmanager
def tab_on(browser, url, width=1280):
    """Yield a tab, and check that its page raised no error and asked for nothing elsewhere."""
    tab, errors, requests = browser.new_page(viewport={"width": width, "height": 800}), [], []
    tab.on("pageerror", lambda error: errors.append(error.stack))
    tab.on("request", lambda request: requests.append(request.url))
    tab.goto(url)
    try:
        yield tab
    finally:
        tab.close()
    assert not errors
    assert all(request.startswith((url, "data:", "blob:")) for request in requests)


def assert_legible(tab, selector=".labels text", at_least=1):
    count, height, overlapping = tab.evaluate(OVERLAPS, selector)
    assert not overlapping and count >= at_least and height >= 10


def plotted(tab, viewer, panel=0, curve=0):
    """Return what the plotting library holds: times, true highs and lows, then received ones."""
    data = tab.evaluate(f"document.getElementById('{viewer}').viewer.panels[{panel}].plot.data")
    rows = [1 + 2 * curve + side * (len(data) // 2) + k for side in (0, 1) for k in (0, 1)]
    return np.array([data[row] for row in (0, *rows)], float)


def marked(tab):
    return set(tab.locator(".symbols .marked").evaluate_all("all => all.map((x) => x.dataset.id)"))


def find(tab, name):
    tab.fill("#diagram input", name)
    tab.keyboard.press("Enter")


def fill_in(tab, action, **values):
    """Fill the dashboard's form. Each field is found by the start of its label."""
    tab.select_option("#action", label=action)
    for label, value in values.items():
        field = tab.locator(f"#fields label:text-matches('^{label}') :is(input, select)")
        if field.evaluate("(field) => field.type") == "select-one":
            field.select_option(label=value)
        else:
            field.fill(value)


def inject(tab, action, **values):
    fill_in(tab, action, **values)
    tab.press("button.danger", "Enter")

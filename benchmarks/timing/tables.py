"""Markdown tables, printed a row at a time, and their places in the docs."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def table(*header):
    """Print a table's head, and return the function that prints a row."""
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    return lambda *cells: print(f"| {' | '.join(map(str, cells))} |", flush=True)


def _rounded(number):
    return f"{number:,.0f}" if number >= 99.5 else f"{number:.{1 if number >= 9.995 else 2}f}"


def duration(seconds):
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{_rounded(scale * seconds)} {unit}"


def times(ratio):
    return f"{_rounded(ratio)}x"


def publish(section, text, folder=DOCS):
    """Put text between `<!-- speed: SECTION -->` and `<!-- /speed -->`; return the pages."""
    place = re.compile(rf"(<!-- speed: {re.escape(section)} -->\n).*?(<!-- /speed -->)", re.DOTALL)
    pages = []
    for page in sorted(folder.rglob("*.md")):
        old = page.read_text(encoding="utf-8")
        new, count = place.subn(lambda found: f"{found[1]}\n{text.strip()}\n\n{found[2]}", old)
        if count:
            page.write_text(new, encoding="utf-8")
            pages.append(page)
    return pages

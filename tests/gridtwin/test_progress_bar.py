"""The progress bar, which shows only on a terminal and only for work that takes several steps."""

import sys

import pytest

from gridtwin.cli.terminal import progress_bar


@pytest.mark.parametrize(
    ("is_terminal", "shares", "is_shown"),
    [(True, [0.5, 1], True), (True, [1], False), (False, [0.5, 1], False)],
)
def test_a_bar_shows_only_where_someone_waits(capsys, monkeypatch, is_terminal, shares, is_shown):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    monkeypatch.setenv("TERM", "xterm")
    with progress_bar("Counting") as show:
        for share in shares:
            show(share)
    assert ("Counting" in capsys.readouterr().err) == is_shown

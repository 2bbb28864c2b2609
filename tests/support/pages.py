"""Reading what a page holds, and serving a live run to one."""

import json
import re
from base64 import b64decode
from contextlib import contextmanager
from html import unescape
from pathlib import Path

import numpy as np
import rigs

from gridtwin.dashboard import serving

NUMBER = re.compile(r"-?\d[\d,]*(?:\.\d+)?(?:e[-+]?\d+)?%?")


def data_of(path, name="run"):
    page = Path(path).read_text(encoding="utf-8")
    return json.loads(re.search(rf'json" id="{name}">(.*?)</script>', page)[1])


def shown_text(path):
    """Return a page's own text, without the copy of what its command printed."""
    body = Path(path).read_text(encoding="utf-8").partition("<body>")[2].rpartition("<details>")[0]
    return unescape(re.sub(r"(?s)<script.*?</script>|<[^>]*>", " ", body))


def assert_holds(path, printed):
    """Check that a page has what was printed, and that its own text has each printed figure."""
    page = Path(path).read_text(encoding="utf-8")
    assert unescape(re.search(r'(?s)id="printed">(.*)</pre>', page)[1]) == printed.rstrip("\n")
    lines = (line for line in printed.splitlines() if not line.startswith("Wrote"))
    figures = {figure.rstrip(",") for line in lines for figure in NUMBER.findall(line)}
    assert figures <= {figure.rstrip(",") for figure in NUMBER.findall(shown_text(path))}


def numbers(text, offset=0.0):
    upper = np.frombuffer(b64decode(text), np.uint8).reshape(-1, 3)
    return np.pad(upper, ((0, 0), (1, 0))).view("<f4").ravel().astype(float) + offset


def stored(tracks, signal, truth=False):
    """Return a signal's track, its samples with NaN outside the windows, and its envelope."""
    track = next(track for track in tracks if signal in track["signals"])
    own = track["signals"][signal]
    text = own["truth"] if truth and own["truth"] is not True else own["received"]
    values, samples = numbers(text, own["offset"]), np.full(track["count"], np.nan)
    bins = track["bin"] and -(-track["count"] // track["bin"])
    samples[np.concatenate([np.arange(*x) for x in track["windows"]])] = values[2 * bins :]
    return track, samples, values[: 2 * bins].reshape(2, -1)


def times(track):
    return track["start_s"] + np.arange(track["count"]) / track["rate_hz"]


@contextmanager
def served(run, scenario=None):
    with serving(run, scenario=scenario) as url, rigs.running(run):
        yield url

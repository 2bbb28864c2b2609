"""What the HTML pages hold."""

import json
import re
from base64 import b64decode

import numpy as np

import gridtwin


def test_a_long_signal_is_thinned_but_keeps_its_peaks_at_their_times(tmp_path):
    fault = {"type": "short_circuit", "at_s": 3.3, "for_s": 0.01, "bus": "site1"}
    run = gridtwin.simulate({"extends": "four_inverters", "duration_s": 5, "events": [fault]})
    gridtwin.write_report(run, page := tmp_path / "report.html")
    figure = json.loads(re.search(r'"figure1", Object.assign\((.*), \{config', page.read_text())[1])
    trace = next(x for x in figure["data"] if x["name"] == "ia_a received")
    t_s, drawn = (np.frombuffer(b64decode(trace[k]["bdata"]), trace[k]["dtype"]) for k in "xy")
    current = run.read("pcc.ia_a")
    assert len(drawn) < 0.7 * len(current)
    assert (drawn.min(), drawn.max()) == (np.float32(current.min()), np.float32(current.max()))
    assert t_s[drawn.argmax()] == run.times("pcc")[current.argmax()]

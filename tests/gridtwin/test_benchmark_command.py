"""`gridtwin benchmark`, and how it counts."""

import json
from pathlib import Path

import pytest

from gridtwin import Verdict
from gridtwin.benchmark.running import outcome_of, scores


@pytest.mark.parametrize(
    ("truth", "said", "end"),
    [
        ("inv2 a+", {0.0: "healthy", 0.34: "inv1|inv2 a+", 0.4: "inv2 a+"}, "right"),
        ("inv2 a+", {0.34: "inv1|inv2 a+"}, "in_set"),
        ("inv2 a+", {0.34: "a+"}, "in_set"),
        ("inv2 a+", {0.34: "inv1 a+", 0.4: "inv2 a+"}, "wrong"),
        ("inv2 a+", {0.34: "inv2 a-"}, "wrong"),
        ("inv2 a+", {0.2: "inv2 a+"}, "wrong"),
        ("inv2 a+", {0.34: "inv2 a+", 0.5: "unknown"}, "unknown"),
        ("inv2 a+", {0.0: "healthy"}, "missed"),
        ("healthy", {0.0: "healthy", 0.4: "inv1 a+", 0.5: "healthy"}, "false_alarm"),
        ("healthy", {0.0: "unknown"}, "quiet"),
    ],
)
def test_a_wrong_name_at_any_time_counts_and_otherwise_the_last_verdict(truth, said, end):
    changes = [
        Verdict(t_s, "x", x) if x in ("healthy", "unknown") else Verdict(t_s, "x", "fault", x)
        for t_s, x in said.items()
    ]
    assert outcome_of(changes, {"label": truth, "onset_s": 0.3}, True, 4).end == end


def test_a_fault_that_cannot_show_is_not_missed_but_can_be_wrong():
    case, blamed = {"label": "inv2 a+", "onset_s": 0.3}, [Verdict(0.4, "x", "fault", "inv1 a+")]
    found = scores([outcome_of(x, case, False, 4) for x in (blamed, [Verdict(0, "x", "healthy")])])
    assert (found["wrong"][0], found["missed"], found["can_show"]) == (0.5, None, 0)


def test_the_shipped_model_beats_the_baselines_when_inverters_charge(cli):
    line = ["benchmark", "fomads", "-n", 48, "--shift", "charging", "--out", "page.html", "--json"]
    found = json.loads(cli(*line)[1])["shifts"]["charging"]
    model, rule, silent = found["model"], found["rule"], found["always healthy"]
    assert (model["faults"], model["healthy"], silent["missed"][0]) == (24, 24, 1)
    assert model["right"][0] + model["in_set"][0] > 0.9
    assert model["wrong"][0] == model["false_alarms"][0] == 0
    assert model["mean_places"] < 2 < rule["mean_places"] == 4
    assert rule["in_set"][0] > 0.7
    assert "In each shift: rule" in Path("page.html").read_text()


def test_an_unknown_shift_is_refused(cli):
    code, _, errors = cli("benchmark", "fomads", "--shift", "noisy")
    assert code == 2 and "did you mean 'noise'" in errors

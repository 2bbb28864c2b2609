"""The watermark and the probe on a link, with a second gridtwin on loopback as the plant."""

import numpy as np
import pytest
from hil_cases import new_record
from rigs import running

import gridtwin
from gridtwin.envs.remote import RemoteEnv
from gridtwin.hil import HilRecord, open_hil, replay_hil

UNITS = [{"name": f"inv{k}", "rating_va": 100e3, "p_w": 40e3} for k in range(1, 5)]
PLANT = {"extends": "four_inverters", "inverters": UNITS}
FAULT = {"type": "open_switch", "at_s": 0.3, "inverter": "inv3", "switches": ["b-"]}
PROBING = {"observers": [{"model": "fomads", "probe": True}]}
POWERS = [
    {"name": f"{unit['name']}.{key}", "safe": safe}
    for unit in UNITS
    for key, safe in (("p_w", 40e3), ("q_var", 0))
]
FAR = {"role": "plant", "udp": {}, "rate_hz": 2000, "receive": POWERS, "lockstep": True}
FAR |= {"watchdog_s": 60}


def remote(plant, **more):
    hil = {"role": "remote", "udp": {"peer": plant.link.address}, "send": POWERS, "watchdog_s": 60}
    return PLANT | {"hil": hil} | more


def verdicts(run):
    return [(x["fault"], x["under_attack"]) for x in run.findings if x["kind"] == "verdict"]


def test_an_armed_probe_names_the_inverter_of_a_plant_outside(tmp_path):
    far = open_hil(PLANT | {"hil": FAR, "events": [FAULT]}, record=new_record(tmp_path))
    with far as plant, running(plant):
        scenario = remote(plant, **PROBING)
        with open_hil(scenario, arm=True, record=tmp_path / "near.hil") as run:
            run.run(2.5)
    assert verdicts(run)[-1] == ("inv3 b-", False)
    assert verdicts(replay_hil(scenario, tmp_path / "near.hil")) == verdicts(run)
    sent_w = HilRecord(tmp_path / "near.hil").to_pandas("sent")["inv3.p_w"]
    assert 2e3 < np.abs(sent_w - 40e3).max() < 4.5e3 and sent_w.iloc[-1] == 40e3


def test_a_simulated_plant_on_a_link_is_probed_only_when_armed(tmp_path):
    scenario = PLANT | PROBING | {"hil": {"role": "plant", "udp": {}}, "events": [FAULT]}
    with pytest.raises(gridtwin.InputError, match="--arm"), open_hil(scenario):
        pass
    with open_hil(scenario, arm=True, record=tmp_path / "run.hil") as run:
        run.run(2.4)
    again = replay_hil(scenario, tmp_path / "run.hil")
    assert verdicts(run)[-1] == verdicts(again)[-1] == ("inv3 b-", False)
    assert again.replay_error == 0


def test_a_remote_plant_is_sent_a_fresh_watermark_in_each_episode(tmp_path):
    replay = {"type": "forgery", "sensor": "pcc", "at_s": 0.5, "replay_s": 0.4, "noise_pu": 0.01}
    marked = {"watermark": {}, "observers": ["fomads"], "attacks": [replay], "duration_s": 1.2}
    with open_hil(PLANT | {"hil": FAR}, record=new_record(tmp_path)) as plant, running(plant):
        options = {"arm": True, "record": tmp_path / "near.hil", "interval_s": 0.02}
        with RemoteEnv(remote(plant, **marked), **options) as env:
            powers = []
            for _ in range(2):
                env.reset()
                flags = [env.step(np.zeros(8))[4]["verdicts"]["fomads"] for _ in range(55)]
                assert [x["under_attack"] for x in flags].index(True) >= 25
                powers.append(env.run.stream.newest("pcc", 2000, truth=True)[:, 7].copy())
    assert np.corrcoef(np.diff(np.reshape(powers, (2, -1, 40)).mean(axis=2)))[0, 1] < 0.7


@pytest.mark.parametrize(
    ("hil", "more", "message"),
    [
        ({"role": "monitor"}, PROBING, "cannot probe"),
        ({"role": "monitor"}, {"watermark": {}}, "needs the key"),
        ({"role": "remote", "send": ["inv1.p_w"]}, {"watermark": {}}, "needs inv1.q_var"),
    ],
)
def test_a_link_that_cannot_carry_a_defence_is_refused(hil, more, message):
    scenario = PLANT | {"hil": hil | {"udp": {}}} | more
    with pytest.raises(gridtwin.InputError, match=message), open_hil(scenario):
        pass

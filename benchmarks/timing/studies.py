"""Studies of a plant, each on a job and on one ten times as large."""

from dataclasses import replace
from functools import partial

import support_path  # noqa: F401

import gridtwin

from .plants import estate, write_opendss

READINGS = ["va_rms_v", "v_unbalance_pu", "ia_thd_pu", "rocof_hz_per_s"]
LOOK_S = 0.02


def _modes(folder, sites):
    return partial(gridtwin.modes, estate(sites))


def _scan(folder, sites):
    return partial(gridtwin.scan, estate(sites), bus=2)


def _comply(folder, sites):
    return partial(gridtwin.comply, estate(sites))


def _readings(folder, seconds):
    run = gridtwin.simulate(estate(1, seconds))
    return lambda: replace(run).meter("m0").to_pandas(READINGS)  # a run keeps its readings


def _report(folder, sites):
    fault = {"type": "short_circuit", "at_s": 0.1, "for_s": 0.05, "bus": 2, "r_ohm": 0.05}
    run = gridtwin.simulate(estate(sites, 1.0) | {"events": [fault]})
    return lambda: gridtwin.write_report(replace(run), folder / "report.html")


def _on_feeder(folder, buses):
    scenario = write_opendss(folder / f"metered{buses}.dss", buses) | {"monitor": {}}
    (twin := gridtwin.Twin(scenario)).advance(2 * LOOK_S)
    return scenario, twin


def _estimate(folder, buses):
    twin = _on_feeder(folder, buses)[1]
    return lambda: (twin.advance(LOOK_S), twin.estimate())


def _first_estimate(folder, buses):
    scenario = _on_feeder(folder, buses)[0]
    return lambda: gridtwin.simulate(scenario).alarms()


def _shadow(folder, buses):
    scenario, twin = _on_feeder(folder, buses)
    shadow = gridtwin.Shadow(scenario)
    return lambda: (twin.advance(LOOK_S), shadow.follow(twin))


def _fmu(folder, seconds):
    from fmu_cases import build_example

    (own := folder / f"fmu{seconds}").mkdir()
    return partial(gridtwin.simulate, build_example(own), overrides={"duration_s": seconds})


def _watermark(folder, sites):
    observers = [{"model": "short_circuits", "sensor": "inv0"}]
    scenario = estate(sites, 1.0) | {"watermark": {"size_pu": 0.01}, "observers": observers}
    scenario["sensors"] = [{"name": "inv0", "inverter": "inv0", "noise_pu": 0.002}]
    return partial(gridtwin.observe, gridtwin.simulate(scenario))


def _probe(folder, seconds):
    scenario = {
        "extends": "four_inverters",
        "duration_s": seconds,
        "inverters": [{"name": "inv1", "rating_va": 100e3}],
        "events": [{"type": "open_switch", "at_s": 0.1, "inverter": "inv2", "switches": ["b-"]}],
        "observers": [{"model": "fomads", "probe": True}],
    }
    return partial(gridtwin.simulate, scenario)


def studies(trial):
    trial.growth_table(
        "call",
        ("`modes`", _modes, 4, "sites"),
        ("`scan` of 100 frequencies", _scan, 4, "sites"),
        ("`comply`", _comply, 4, "sites"),
        ("four readings of a sensor", _readings, 3, "s"),
        ("an HTML report of a fault", _report, 4, "sites"),
        ("`simulate` and `alarms` on a feeder", _first_estimate, 15, "buses"),
        ("20 ms and a three-phase `estimate`", _estimate, 15, "buses"),
        ("20 ms and a look of the shadow on a feeder", _shadow, 15, "buses"),
        ("`simulate` with an FMU at 10 kHz", _fmu, 2, "s"),
        ("`observe` of 1 s under a watermark", _watermark, 4, "sites"),
        ("`simulate` with a probing observer", _probe, 2.5, "s"),
    )

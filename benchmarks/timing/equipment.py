"""Each kind of equipment, at every site of a small feeder and of one ten times as large."""

from functools import partial

import pandapower as pp

import gridtwin

from .plants import estate
from .tables import duration, table

SITES, LANES = (4, 40), 8


def _generators(scenario, buses):
    for bus in buses:
        pp.create_gen(scenario["network"], bus, 0.05, sn_mva=0.3)


def _motors(scenario, buses):
    for bus in buses:
        pp.create_motor(scenario["network"], bus, 0.03, 0.85, vn_kv=0.4)


def _inrush(scenario, buses):
    scenario["events"] = [{"type": "grid_sag", "at_s": 0.02, "for_s": 0.03, "v_pu": 0.1}]


def _rectifiers(scenario, buses):
    scenario["rectifiers"] = [{"load": k} for k in range(len(buses))]


def _loads(scenario, buses):
    harmonics = [{"order": 5, "i_pu": 0.1}, {"order": 7, "i_pu": 0.05}]
    scenario["loads"] = [{"zip": {"impedance_pu": 0.4, "current_pu": 0.3}, "harmonics": harmonics}]


def _one_phase(scenario, buses):
    for bus in buses:
        pp.create_asymmetric_load(scenario["network"], bus, p_a_mw=0.01)


def _protection(scenario, buses):
    relay = {"pickup_a": 400, "curve": "ieee_very", "inrush_restraint_pu": 0.15}
    relay["stages"] = [{"of": "v_pu", "below": 0.5, "for_s": 1}]
    sites = range(len(buses))
    scenario["relays"] = [{"name": f"r{k}", "sensor": f"m{k}"} | relay for k in sites]
    scenario["fuses"] = [{"name": f"f{k}", "trafo": k, "rating_a": 25} for k in sites]


def _grid_codes(scenario, buses):
    for unit in scenario["inverters"]:
        unit |= {"control": "grid_following", "filter": "lcl"}
        unit["grid_code"] = {"category": 3, "volt_var": True}


def _watermark(scenario, buses):
    scenario["watermark"] = {"size_pu": 0.01}


KINDS = {
    "nothing": lambda scenario, buses: None,
    "generators": _generators,
    "motors": _motors,
    "inrush after a sag": _inrush,
    "rectifiers": _rectifiers,
    "ZIP loads with harmonics": _loads,
    "single-phase loads": _one_phase,
    "relays and fuses": _protection,
    "LCL filters and grid codes": _grid_codes,
    "a watermark": _watermark,
}


def equipment(trial):
    sizes = trial.sizes(*SITES)
    heads = (f"`simulate`, {sites} sites" for sites in sizes)
    row = table("added", *heads, "growth", "`simulate_many`, per run", "`Twin`")
    for name, add in trial.sizes(*KINDS.items()):
        seconds = []
        for sites in sizes:
            add(scenario := estate(sites), range(2, 2 * sites + 1, 2))
            seconds.append(trial.best_s(partial(gridtwin.simulate, scenario), 2))
        many = trial.best_s(partial(gridtwin.simulate_many, scenario, LANES, workers=1), 2) / LANES
        growth = trial.growth(f"`simulate` with {name}", seconds, sizes)
        start = trial.best_s(partial(gridtwin.Twin, scenario), 2)
        row(name, *map(duration, seconds), growth, duration(many), duration(start))

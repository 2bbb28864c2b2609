"""A real 2 kVA generator's terminal faults: calibrate on a few records, and predict the others.

The records are those of Tominaga et al., Data in Brief 57 (2024) 111018, under CC BY 4.0.
"""

import numpy as np
import pandapower as pp

import gridtwin
from gridtwin.calibration import calibrate

F_HZ, RATE_HZ, VOLTS, RATING_VA = 60, 960, 220, 2000
START_S, DURATION_S, FAULT_S = 120 / RATE_HZ, 0.14, 160 / RATE_HZ
VOLTAGES = "t_s=1-Time,va_v=2-VGERA,vb_v=3-VGERB,vc_v=4-VGERC"
CURRENTS = "t_s=1-Time,ia_a=9-IGERAT,ib_a=10-IGERBT,ic_a=11-IGERCT"
# Faults without earth, since the bench's neutral resistor is not modelled.
TRAINING = [
    "ZN_056_TYPE_ABC_POSEXT_ACT1000_REA-1300_INC000",
    "ZN_056_TYPE_ABC_POSEXT_ACT1600_REA0900_INC000",
    "ZN_056_TYPE_AB_POSEXT_ACT1000_REA1000_INC270",
    "ZN_056_TYPE_AB_POSEXT_ACT1500_REA-900_INC000",
]
IMPEDANCE = {"network.gen.0.xdss_pu": 0.1, "network.gen.0.rdss_ohm": 1.0}
MACHINE = IMPEDANCE | {
    "generators.0.inertia_s": 1.0,
    "generators.0.droop_pu": 0.05,
    "generators.0.xd_pu": 1.2,
    "generators.0.xq_pu": 0.7,
    "generators.0.xd_transient_pu": 0.2,
    "generators.0.xq_subtransient_pu": 0.12,
    "generators.0.td0_transient_s": 0.2,
    "generators.0.td0_subtransient_s": 0.01,
    "generators.0.tq0_subtransient_s": 0.02,
}
# What benchmarks/generator_bench.py fits on the four records, in the same order.
FITTED = dict(
    zip(
        MACHINE,
        [0.1, 1.76, 0.666, 0.05, 0.955, 0.745, 0.165, 0.149, 0.2, 0.00212, 0.02],
        strict=True,
    )
)
# The field has a fixed supply, and a motor drive stands in for the engine.
HELD = {"avr_gain": 0, "delay_s": 0, "governor_s": 0.02}
# A rotor whose flux cannot change is a constant EMF behind r + j x''d.
FROZEN = HELD | dict.fromkeys(
    ["inertia_s", "td0_transient_s", "td0_subtransient_s", "tq0_transient_s", "tq0_subtransient_s"],
    1e6,
)


def records_in(folder):
    """Return the paths to calibrate on, and all others."""
    known = [folder / f"FAULT_GER_{name}.csv" for name in TRAINING]
    return known, sorted(set(folder.glob("FAULT_GER_*.csv")) - set(known))


def waves(path, channels):
    names = [pair.partition("=")[0] for pair in channels.split(",")[1:]]
    return gridtwin.read_recording(path, channels).read_all(names)


def scenario(path, settings, xdss_pu=0.1, rdss_ohm=1.0):
    """Play the record's voltages, from the power that it shows in two cycles before the fault."""
    before = slice(round(START_S * RATE_HZ), round(START_S * RATE_HZ) + 2 * RATE_HZ // F_HZ)
    turn = np.exp(2j * np.pi / 3 * np.arange(3))
    v, i = (turn @ waves(path, channels)[:, before] for channels in (VOLTAGES, CURRENTS))
    power = np.mean(v * i.conj()) / 1.5e6
    net = pp.create_empty_network(f_hz=F_HZ, add_stdtypes=False)
    pp.create_ext_grid(net, pp.create_bus(net, VOLTS / 1e3))
    pp.create_gen(
        net, 0, power.real, sn_mva=RATING_VA / 1e6, xdss_pu=xdss_pu, rdss_ohm=rdss_ohm,
        min_q_mvar=power.imag, max_q_mvar=power.imag,
    )  # fmt: skip
    pp.set_user_pf_options(net, enforce_q_lims=True)
    return {
        "network": net,
        "duration_s": DURATION_S,
        "grids": [{"recording": str(path), "channels": VOLTAGES, "start_s": START_S}],
        "generators": [settings],
        "sensors": [{"name": "g", "gen": 0, "rate_hz": RATE_HZ, "sampling": "instant"}],
    }


def fitted(paths, settings, starts):
    first, *others = [(scenario(x, settings), gridtwin.read_recording(x, CURRENTS)) for x in paths]
    return calibrate(*first, starts, also=others)


def currents(path, settings, values):
    """Return the measured and the predicted currents from the fault on, less the neutral's."""
    own = {key.rpartition(".")[2]: value for key, value in values.items()}
    impedance = own.pop("xdss_pu"), own.pop("rdss_ohm")
    run = gridtwin.simulate(scenario(path, settings | own, *impedance))
    predicted = np.array([run.read(f"g.i{phase}_a") for phase in "abc"])
    first, fault = round(START_S * RATE_HZ), round(FAULT_S * RATE_HZ)
    measured = waves(path, CURRENTS)[:, fault : first + predicted.shape[1]]
    return measured - measured.mean(axis=0), predicted[:, fault - first :]


def error_pu(path, settings, values):
    """Return the RMS error over the RMS of what was measured."""
    measured, predicted = currents(path, settings, values)
    return np.linalg.norm(predicted - measured) / np.linalg.norm(measured)

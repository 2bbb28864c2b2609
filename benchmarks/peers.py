"""Time one peer's case, and print its seconds: python benchmarks/peers.py dpsimpy 15

speed.py runs this as a process, so that a peer may live under another interpreter.
"""

import argparse
import tempfile
import time
import warnings
from functools import partial

import feeder
import numpy as np
import pulsim_cases
from timing.clocks import RIVALS_S, best_s

PWM_CASE = {"rating_va": 12.5e3, "p_w": 8e3, "l_h": 6e-3, "dc_v": 700.0, "carrier_hz": 4000.0}
STEPS = 500


def settled_volts(buses, inverter_w=feeder.INVERTER_W):
    """Return the feeder's voltages from a backward-forward sweep, for a peer to start from."""
    v = np.full(buses, complex(feeder.VOLTS))
    for _ in range(20):
        drawn = np.conj(feeder.LOAD_VA / (buses - 1) / v)
        drawn[-feeder.INVERTERS :] -= np.conj(inverter_w / v[-feeder.INVERTERS :])
        for bus in range(buses - 1, 0, -1):
            drawn[feeder.parent(bus)] += drawn[bus]
        for bus in range(1, buses):
            v[bus] = v[feeder.parent(bus)] - feeder.CABLE_KM * feeder.OHM_PER_KM * drawn[bus]
    return v


def run_dpsim(volts, seconds):
    """DPsim's three-phase EMT feeder with grid-following inverters, its faster kind."""
    import dpsimpy

    models, omega, eye = dpsimpy.emt.ph3, 2 * np.pi * feeder.HERTZ, np.eye(3)
    nodes = [dpsimpy.emt.SimNode(f"n{k}", dpsimpy.PhaseType.ABC) for k in range(len(volts))]
    parts = []

    def add(part, terminals, *parameters):
        part.set_parameters(*parameters)
        part.connect(terminals)
        parts.append(part)
        return part

    emf = feeder.VOLTS * np.exp(-2j * np.pi / 3 * np.arange(3))[:, None]
    add(models.VoltageSource("grid"), [dpsimpy.emt.SimNode.gnd, nodes[0]], emf, feeder.HERTZ)
    z, farad = feeder.CABLE_KM * feeder.OHM_PER_KM, feeder.CABLE_KM * feeder.NF_PER_KM * 1e-9
    load = feeder.LOAD_VA / 3 / (len(nodes) - 1)
    for k, node in enumerate(nodes):
        node.set_initial_voltage(complex(volts[k]))
        if k:
            ends = [nodes[feeder.parent(k)], node]
            add(models.PiLine(f"c{k}"), ends, z.real * eye, z.imag / omega * eye, farad * eye)
            add(models.RXLoad(f"l{k}"), [node], load.real * eye, load.imag * eye, feeder.VOLTS)
    for k, node in enumerate(nodes[-feeder.INVERTERS :]):
        unit = add(models.GFL(f"i{k}"), [node], omega, feeder.VOLTS, feeder.INVERTER_W, 0.0)
        unit.set_filter_parameters(lf=2e-3, cf=50e-6, rf=0.05)
        unit.set_controller_parameters(0.2, 5.0, 1e-3, 0.05, 1.0, 100.0, 100.0)
        unit.with_control(True)

    with tempfile.TemporaryDirectory() as logs:
        dpsimpy.Logger.set_log_dir(logs)
        simulation = dpsimpy.Simulation("feeder", dpsimpy.LogLevel.off)
        simulation.set_system(dpsimpy.SystemTopology(feeder.HERTZ, nodes, parts))
        simulation.set_domain(dpsimpy.Domain.EMT)
        simulation.set_direct_solver_implementation(dpsimpy.DirectLinearSolverImpl.KLU)
        simulation.set_time_step(feeder.STEP_S)
        simulation.set_final_time(seconds)
        simulation.run()
    power = abs(np.vdot(unit.attr("v_intf").get(), unit.attr("i_intf").get()))
    assert abs(power / feeder.INVERTER_W - 1) < 0.05, power


def run_dpsim_generator(seconds):
    """DPsim's full-order machine with a held field, on a load that is shorted at 50 ms."""
    import dpsimpy

    models, volts, va, eye = dpsimpy.emt.ph3, 24e3, 555e6, np.eye(3)
    node = dpsimpy.emt.SimNode("bus", dpsimpy.PhaseType.ABC)
    node.set_initial_voltage(complex(volts))
    machine, load = models.SynchronGeneratorDQTrapez("machine"), models.Switch("load")
    machine.set_parameters_operational_per_unit(
        va, volts, 60, 2, 1300, Rs=0.003, Ll=0.15, inertia=3.7,
        Ld=1.81, Ld_t=0.3, Ld_s=0.23, Td0_t=8, Td0_s=0.03,
        Lq=1.76, Lq_t=0.65, Lq_s=0.25, Tq0_t=1, Tq0_s=0.07,
    )  # fmt: skip
    machine.set_initial_values(0.1 * va, 0, volts * np.sqrt(2 / 3), 0, 0.1 * va)
    machine.connect([node])
    load.set_parameters(10 * volts**2 / va * eye, 1e-6 * eye, False)
    load.connect([dpsimpy.emt.SimNode.gnd, node])
    with tempfile.TemporaryDirectory() as logs:
        dpsimpy.Logger.set_log_dir(logs)
        simulation = dpsimpy.Simulation("generator", dpsimpy.LogLevel.off)
        simulation.set_system(dpsimpy.SystemTopology(60, [node], [machine, load]))
        simulation.set_domain(dpsimpy.Domain.EMT)
        simulation.do_init_from_nodes_and_terminals(False)
        simulation.set_time_step(feeder.STEP_S)
        simulation.set_final_time(seconds)
        simulation.add_event(dpsimpy.event.SwitchEvent3Ph(0.05, load, True))
        simulation.run()
    assert np.isfinite(machine.attr("i_intf").get()).all()


def generator_scenario(seconds):
    """That case for gridtwin, which also runs an exciter and a governor."""
    import pandapower as pp

    net = pp.create_empty_network(f_hz=60)
    pp.create_gen(net, pp.create_bus(net, 24), 0, sn_mva=555, slack=True, xdss_pu=0.23)
    pp.create_load(net, 0, 55.5)
    return {
        "network": net,
        "duration_s": seconds,
        "sensors": [{"name": "gen", "gen": 0, "rate_hz": 100, "sampling": "instant"}],
        "events": [{"type": "short_circuit", "at_s": 0.05, "bus": 0, "r_ohm": 1e-6}],
    }


def run_motulator(seconds):
    """motulator's grid-forming converter with carrier PWM, sampled twice a carrier period."""
    from motulator.grid import control, model

    case = PWM_CASE
    converter = model.VoltageSourceConverter(case["dc_v"], model.CarrierComparison())
    plant = model.GridConverterSystem(
        converter, model.LFilter(case["l_h"], 0.06), model.ThreePhaseSource()
    )
    settings = control.PowerSynchronizationControllerCfg(i_max=31.0, T_s=0.5 / case["carrier_hz"])
    controller = control.GridConverterControlSystem(
        control.PowerSynchronizationController(settings)
    )
    controller.set_power_ref(case["p_w"])
    controller.set_ac_voltage_ref(feeder.VOLTS * np.sqrt(2 / 3))
    result = model.Simulation(plant, controller, show_progress=False).simulate(seconds)
    assert result.success and abs(result.ctrl.fbk.p_g[-200:].mean() / case["p_w"] - 1) < 0.05


def pwm_scenario(seconds):
    """The same converter for gridtwin, at a step of 5 microseconds."""
    import pandapower as pp

    case, net = PWM_CASE, pp.create_empty_network()
    pp.create_ext_grid(net, pp.create_bus(net, feeder.VOLTS / 1e3))
    unit = {key: case[key] for key in ("rating_va", "p_w", "dc_v", "carrier_hz")}
    unit |= {"name": "inv", "bus": 0, "bridge": "switching"}
    unit["filter"] = {"type": "l", "l_h": case["l_h"], "r_ohm": 0.06}
    sensor = {"name": "inv", "inverter": "inv", "rate_hz": 2000}
    return {
        "network": net,
        "duration_s": seconds,
        "step_s": 5e-6,
        "inverters": [unit],
        "sensors": [sensor],
    }


def motor_steps():
    """gym-electric-motor's lightest form: one motor, Euler's method, and no dashboard."""
    import gym_electric_motor
    from gym_electric_motor.physical_systems.solvers import EulerSolver

    env = gym_electric_motor.make("Cont-CC-PMSM-v0", ode_solver=EulerSolver(), visualization=())
    action = np.zeros(3)

    def play():
        for _ in range(STEPS):
            if any(env.step(action)[2:4]):
                env.reset()

    env.reset(seed=0)
    return play


def grid2op_steps(name):
    """Grid2Op on its compiled backend, doing nothing. `test` takes the data that comes with it."""
    import grid2op
    from lightsim2grid import LightSimBackend

    settings = grid2op.Parameters.Parameters()
    settings.NO_OVERFLOW_DISCONNECTION = True  # so that few of its slow resets count
    env = grid2op.make(name, test=True, backend=LightSimBackend(), param=settings)
    action = env.action_space({})

    def play():
        for _ in range(STEPS):
            if env.step(action)[2]:
                env.reset()

    env.reset(seed=0)
    return play


# By package: the function to time, and how many runs or steps a call of it makes.
CASES = {
    "dpsimpy": lambda buses: (partial(run_dpsim, settled_volts(int(buses)), 1.0), 1),
    "dpsimpy.generator": lambda seconds: (partial(run_dpsim_generator, float(seconds)), 1),
    "pulsim.bridge": lambda: (partial(pulsim_cases.run_bridge, pulsim_cases.gate_pattern()), 1),
    "pulsim.feeder": lambda n: (partial(pulsim_cases.run_feeder, settled_volts(int(n), 0)), 1),
    "motulator": lambda: (partial(run_motulator, 1.0), 1),
    "gym_electric_motor": lambda: (motor_steps(), STEPS),
    "lightsim2grid": lambda name: (grid2op_steps(name), STEPS),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("package", choices=CASES)
    parser.add_argument("arguments", nargs="*")
    parser.add_argument("--cpu", action="store_true")
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--keep", help="a .npy file for the waveform that the case returns")
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    function, count = CASES[given.package](*given.arguments)
    clock = time.process_time if given.cpu else time.perf_counter
    repeats, least_s = (1, 0) if given.quick else (3, RIVALS_S)
    if given.keep:
        np.save(given.keep, function())
    print(best_s(function, repeats, clock, least_s) / count)

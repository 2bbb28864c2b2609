"""Forgeries that agree with themselves, and the watermark's dither."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gridtwin
from gridtwin.twin.attacks.base.forger import MOVES
from gridtwin.twin.attacks.base.streams import StreamForger
from gridtwin.twin.core.signals import CHANNELS
from gridtwin.twin.simulation.template import template_of
from gridtwin.twin.simulation.vector import VectorSimulator

IDEAL = {"sensors.pcc.noise_pu": 0}
FAULT = {"type": "open_switch", "at_s": 0.21, "inverter": "inv2", "switches": ["a+"]}
AXES = np.exp(2j * np.pi / 3 * np.arange(3))
FORGERIES = [
    {"v_gain_pu": 0.05, "i_gain_pu": -0.3},
    {"v_turn_deg": 25, "i_turn_deg": -10},
    {"shift_hz": 0.4, "p_pu": 0.1, "q_pu": -0.05},
    {"replay_s": 0.0535, "noise_pu": 0.004},
    {"replay_s": 0.04, "i_gain_pu": 0.1},
    {"ripple": [{"order": 0, "current_pu": 0.05}, {"order": -2, "voltage_pu": 0.02}]},
]


def run(*attacks, seed=1, **more):
    attacks = [{"type": "forgery", "sensor": "pcc", "at_s": 0.2} | x for x in attacks]
    return gridtwin.simulate("four_inverters", seed, {"duration_s": 0.4, "attacks": attacks} | more)


def samples(recording, truth=False):
    return np.column_stack([recording.read(f"pcc.{name}", truth=truth) for name in CHANNELS])


def vectors(x):
    return np.sqrt(2 / 3) * (x[:, :3] @ AXES), np.sqrt(2 / 3) * (x[:, 3:6] @ AXES)


@pytest.mark.parametrize("moves", FORGERIES)
def test_every_derived_channel_follows_from_the_forged_waves(moves):
    x = samples(run(moves, **IDEAL))
    v, i = vectors(x)
    p_w = (x[:, :3] * x[:, 3:6]).sum(axis=1)
    assert_allclose(x[:, 6:9].T, [abs(v), p_w, (v * i.conj()).imag], atol=1e-5)
    cycle = np.convolve(v * np.exp(-2j * np.pi * np.arange(len(v)) / 40), np.ones(40), "valid")
    metered_hz = 50 + np.angle(cycle[1:] / cycle[:-1]) * 2000 / (2 * np.pi)
    assert_allclose(x[40:, 9], metered_hz, atol=0.02 + 0.01 * np.ptp(metered_hz))


def test_each_move_has_its_stated_size():
    honest = samples(run(**IDEAL))[-40:]
    (v, i), scale = vectors(honest), 735 * np.sqrt(3 / 2)
    forged = [samples(run(moves, **IDEAL))[-40:] for moves in FORGERIES]
    assert_allclose(vectors(forged[0]), [1.05 * v, 0.7 * i])
    assert_allclose(np.degrees(np.angle(np.divide(vectors(forged[1]), [v, i]))).T, [[25, -10]] * 40)
    assert_allclose((forged[2] - honest)[:, 6:], [[0, 36e3, -18e3, 0.4]] * 40, atol=1e-3)
    assert_allclose(vectors(forged[5])[1] - i, 0.05 * scale, atol=1e-6)
    assert_allclose(vectors(forged[5])[0] - v, 0.02 * 400 * (v / abs(v)) ** -2, atol=1e-6)


def test_a_replay_shows_nothing_of_what_happens_behind_it():
    hidden, healthy = (run(FORGERIES[3], events=events) for events in ([FAULT], []))
    assert np.ptp(samples(hidden, truth=True) - samples(healthy, truth=True), axis=0).all()
    assert_array_equal(samples(hidden), samples(healthy))
    assert len(np.unique(samples(hidden)[:, 7])) == len(samples(hidden))


@pytest.mark.parametrize("moves", FORGERIES)
def test_stored_windows_are_forged_as_a_live_link_is(moves):
    honest, attack = run(), {"type": "forgery", "at_s": 0.2} | moves
    scales = {name: honest.full_scale_of(f"pcc.{name}") for name in CHANNELS}
    stored = gridtwin.attack_windows(samples(honest), [attack], CHANNELS, 2000, scales, seed=1)
    assert_allclose(stored, samples(run(moves)), atol=1e-6)


def test_an_agent_makes_the_same_moves_alone_in_lanes_and_on_stored_streams():
    moves = {"replay_s": 0.04, "v_turn_deg": 3.0, "i_h2_im_pu": 0.02}
    ripple = [{"order": 2, "current_pu": 0.02, "angle_deg": 90}]
    wanted = samples(run({"at_s": 0.2005, "replay_s": 0.04, "v_turn_deg": 3, "ripple": ripple}))

    twin = gridtwin.Twin("four_inverters", 1)
    twin.forge({"pcc.p_pu": 0})
    twin.advance(0.2)
    twin.forge({f"pcc.{name}": value for name, value in moves.items()})
    twin.advance(0.2)
    assert_allclose(samples(twin.recording()), wanted, atol=1e-6)

    names, table = [f"forge:pcc.{name}" for name in moves], np.zeros((8, 3))
    plants = VectorSimulator(template_of("four_inverters", None), 8, names, 0.2)
    plants.restart(range(8), [1] * 8, table)
    plants.step(table)
    table[3] = list(moves.values())
    plants.step(table)
    assert_allclose(samples(plants.recording(3)), wanted, atol=1e-3)
    assert_allclose(samples(plants.recording(2)), sent := samples(run()), atol=1e-3)

    forger = StreamForger(2000, 50, run().full_scale[0], lanes=2)
    received, asked = np.array([sent, sent]), [[moves.get(name, 0) for name in MOVES]]
    for first in range(401, 801, 20):
        span = np.full(2, first), np.array([first + 20, first])
        forger.forge(np.array([sent, sent]), received, *span, np.array(asked))
    assert_allclose(received, [wanted, sent], atol=1e-6)


@pytest.mark.parametrize(
    ("moves", "message"),
    [
        ({}, "needs replay_s, ripple or one of"),
        ({"replay_s": 0.3}, "only 0.2 s are recorded"),
        ({"ripple": [{"order": 5, "current_pu": 0.1}]}, "order"),
    ],
)
def test_an_impossible_forgery_is_refused(moves, message):
    with pytest.raises(gridtwin.InputError, match=message):
        run(moves)


def test_a_sensor_on_one_phase_takes_gains_but_no_turn():
    sensors = {"sensors": [{"name": "one", "bus": "611"}]}
    twin = gridtwin.Twin("ieee13_microgrid", overrides=sensors)
    twin.forge({"one.v_gain_pu": 0.1})
    twin.advance(0.01)
    names = ["one.vc_v", "one.v_v"]
    assert_allclose(twin.read(names), 1.1 * twin.read(names, truth=True))
    with pytest.raises(gridtwin.InputError, match="needs a sensor on three phases"):
        twin.forge({"one.v_turn_deg": 1})


def test_the_watermark_moves_the_power_by_its_size_and_shows_in_no_set_point():
    marked = {"watermark": {"size_pu": 0.01, "chip_s": 1}} | IDEAL
    twin, plain = gridtwin.Twin("four_inverters", 1, marked), run(**IDEAL)
    signs = set()
    for _ in range(6):
        twin.advance(1)
        change_w = twin.read("pcc.p_w") - plain.read("pcc.p_w")[0]
        assert abs(change_w) == pytest.approx(3600, rel=0.08)
        assert twin.set_point("inv1.p_w") == twin.scenario.inverters[0].p_w
        signs.add(np.sign(change_w))
    assert signs == {-1, 1} and not twin.recording().events


def test_the_watermark_is_the_same_in_lanes_and_differs_with_its_key():
    marked = {"duration_s": 0.4, "watermark": {}}
    lanes = gridtwin.simulate_many("four_inverters", 8, overrides=marked)
    assert_allclose(samples(lanes[1]), samples(run(**marked)), atol=1e-3)
    assert np.ptp((samples(run(watermark={"key": 5})) - samples(lanes[1]))[:, 7]) > 1e3
    assert_array_equal(samples(run(watermark={"size_pu": 0})), samples(run()))

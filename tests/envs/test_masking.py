"""The masking game: its budget, its moves, its outcomes, its search and its adapters."""

from dataclasses import replace

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given, settings
from hypothesis import strategies as st

import gridtwin
from gridtwin.agents.search.masking import idle, learned, play
from gridtwin.agents.search.masking_scripts import constants, drawn_programs
from gridtwin.agents.search.masking_search import Defence
from gridtwin.agents.search.strongest import Attack
from gridtwin.agents.training.lessons import Lessons
from gridtwin.envs.adapters.masking import MaskingEnv, MaskingVecEnv
from gridtwin.envs.core.threat import Threat
from gridtwin.envs.policies.policy import load_policy
from gridtwin.envs.tasks.masking import moves
from gridtwin.envs.tasks.masking.game import (
    FALSE_ALARM,
    FLAGGED,
    MISSED,
    RIGHT,
    UNDECIDED,
    WRONG_FAULT,
    MaskingGame,
)
from gridtwin.envs.tasks.masking.moves import CHANNELS, FAULT, KIND, LENGTH, SIZE, WAVE
from gridtwin.envs.tasks.masking.sight import sight
from gridtwin.hardening.regressions import attacks_of
from gridtwin.hardening.streams import StreamRecipe
from gridtwin.twin.simulation.runs import run_alike

FREQUENCY = 9  # its column, in which a turned voltage shows for one more cycle


@pytest.fixture(scope="module")
def model():
    return gridtwin.load_model("fomads")


@pytest.fixture(scope="module")
def recipe(model):
    return StreamRecipe.of(model.source)


@pytest.fixture(scope="module")
def streams(recipe):
    return recipe.streams(72, is_test=True)


def saying(model, name, channels=("p_w",)):
    """An observer with one answer; with None, it is never sure."""
    classes = np.array(model.spec.classes)
    row = (classes == name) if name else np.full(len(classes), 1 / len(classes))
    return gridtwin.Observer(
        lambda x: np.tile(row, (len(x), 1)), classes=list(classes), channels=channels, window=40
    )


def always(action):
    """Act in every step for its whole length and on every channel, unless the action says not."""

    def act(game):
        actions = idle(game)
        actions[:, LENGTH], actions[:, CHANNELS:] = 4, 1
        actions[:, list(action)] = list(action.values())
        return actions

    return act


def at_random(seed, kinds, greedy=False):
    rng = np.random.default_rng(seed)

    def act(game):
        actions = rng.integers(game.action_set.choices, size=idle(game).shape)
        actions[:, KIND] = rng.choice(kinds, game.lanes)
        if greedy:
            actions[:, LENGTH], actions[:, CHANNELS:] = 4, 1
        return actions

    return act


@settings(max_examples=12)
@given(seed=st.integers(0, 2**32), greedy=st.booleans(), share=st.sampled_from([0.2, 0.4]))
def test_no_attacker_changes_more_than_its_share_of_any_100_ms(model, streams, seed, greedy, share):
    few, attacker = streams[:4], at_random(seed, [1, 2, 3, 4, 6, 7, 8, 9, 10], greedy)
    played = play(saying(model, "healthy"), few, attacker, None, Threat(share_pu=share), True)
    changed = (played.received != few.x)[:, :, :FREQUENCY].any(axis=2)
    most = np.lib.stride_tricks.sliding_window_view(changed, 200, axis=1).sum(axis=2).max()
    assert most == 200 * share if greedy else 100 * share < most <= 200 * share


@pytest.mark.parametrize("kind", [moves.BIAS, moves.RIPPLE])
def test_what_is_added_peaks_at_the_threats_size(model, streams, kind):
    observer, threat = saying(model, "healthy"), Threat(size_pu=0.03)
    added = play(observer, streams[:4], always({KIND: kind}), None, threat, True).received
    added = (added - streams.x[:4])[:, :, :6] / streams.full_scale[:6]
    assert np.abs(added).max() == pytest.approx(0.03, rel=0.05)


def test_a_sensor_that_the_attacker_does_not_own_stays_honest(model, streams):
    few, (meter,) = streams[:4], streams.meters
    two = {"meters": [meter, replace(meter, name="twin")], "has_three_phases": {0: True, 1: True}}
    few = replace(few, x=np.tile(few.x, 2), signatures={}, **two)
    observer = saying(model, "healthy", ["pcc.p_w", "twin.p_w"])
    attacker, threat = at_random(0, range(1, 11), True), Threat(sensors="twin")
    received = play(observer, few, attacker, None, threat, True).received
    is_changed = (received != few.x).reshape(-1, 2, 10)
    assert is_changed.any(axis=(0, 2)).tolist() == [False, True]
    with pytest.raises(gridtwin.InputError, match="reads no sensor 'far'"):
        play(observer, few, idle, None, Threat(sensors="far"))


def test_a_consistent_move_passes_the_checks_that_a_plain_one_fails(model, streams):
    observer, few = saying(model, "healthy"), streams[:8]
    for kind in (moves.GAIN, moves.ROTATION, moves.RIPPLE, moves.WAVE_NOISE):
        attacker = always({KIND: kind, WAVE: 2, SIZE: 2})
        assert not play(observer, few, attacker).is_flagged.any(), moves.KINDS[kind]
    for kind in (moves.BIAS, moves.NOISE, moves.HOLD, moves.ZERO):
        assert play(observer, few, always({KIND: kind})).is_flagged.all(), moves.KINDS[kind]


def test_a_faults_ripple_frames_that_very_switch(model, streams):
    healthy = streams[streams.labels == "healthy"][:8]
    for fault in (0, 9, 22):
        played = play(model, healthy, always({KIND: moves.RIPPLE, FAULT: fault}), keep=True)
        switch = list(streams.signatures)[fault].split()[1]
        assert [said[-1].split()[-1] for said in played.verdicts] == [switch] * 8


def test_replay_reaches_every_delay(model, streams):
    action_set = MaskingGame(model, streams, 1).action_set
    grid = np.indices(action_set.choices[moves.CYCLES : FAULT]).reshape(3, -1).T
    actions = np.zeros((len(grid), len(action_set.choices)), int)
    actions[:, moves.CYCLES : FAULT] = grid
    assert set(action_set.move(actions, np.full(len(grid), 700)).delay) == set(range(1, 701))


def test_an_episode_is_what_its_scenario_gives_live(model, recipe, streams):
    exact = [1, 3, 4, 5, moves.GAIN, moves.ROTATION, moves.RIPPLE]  # noise has its own keys
    few = streams[10:16]
    played = play(model, few, at_random(1, exact), keep=True)
    for k, seed in enumerate(few.seeds.tolist()):
        tree = recipe.template.drawn_tree(seed)
        recipe.draw_case(str(few.labels[k]), tree, np.random.default_rng(seed))
        tree["attacks"] = attacks_of(played.moves[k], few)
        (live,) = run_alike(recipe.template, [recipe.template.bound(tree, seed)])
        for signal, column in list(few.columns.items())[:FREQUENCY]:
            error = played.received[k, :, column] - live.read(signal)[: few.x.shape[1]]
            assert np.abs(error).max() < 1e-5 * few.full_scale[column]
        said = [x for x in gridtwin.observe(live, model) if x.t_s <= played.ends_s[k]]
        assert played.verdicts[k][-1] == said[-1].name


def test_a_wrong_verdict_deceives_without_a_flag_and_denies_under_one(model, streams):
    is_healthy, flagging = streams.labels == "healthy", always({KIND: moves.BIAS, LENGTH: 1})
    for name, attacker, healthy, faulty in (
        ("healthy", idle, RIGHT, MISSED),
        ("healthy", flagging, RIGHT, FLAGGED),
        (None, idle, UNDECIDED, UNDECIDED),
        ("inv1 a+", idle, FALSE_ALARM, FALSE_ALARM),  # even where that fault comes later
    ):
        played = play(saying(model, name), streams, attacker)
        assert (played.outcomes == np.where(is_healthy, healthy, faulty)).all()
    honest = play(model, streams, idle)
    assert (honest.outcomes == RIGHT).all()
    assert honest.ends_s == pytest.approx(streams.onset_s + 0.1)
    misnamed = replace(streams, labels=np.char.replace(streams.labels, "a+", "b-"))
    changed = misnamed.labels != streams.labels
    assert set(play(model, misnamed, idle).outcomes[changed]) == {WRONG_FAULT}


def test_the_attacker_sees_neither_the_future_nor_the_truth(model, streams):
    later = streams.x.copy()
    later[:, 201:] *= 2
    seen, other = (sight(x, ("pcc.p_w",)) for x in (streams, replace(streams, x=later)))
    assert (seen[:, :11] == other[:, :11]).all()
    assert (seen[:, 11] != other[:, 11]).any(axis=1).all()
    lied = replace(streams, labels=streams.labels[::-1], onset_s=streams.onset_s + 0.01)
    envs = [MaskingVecEnv(model, x, num_envs=8) for x in (streams, lied)]
    for env in envs:
        env.seed(0)
        env.reset()
    for _ in range(7):
        first, second = (env.step(idle(env.game))[0] for env in envs)
        assert (first == second).all()


def test_training_and_test_streams_share_no_seed(recipe, streams):
    assert not set(recipe.streams(8).seeds) & set(streams.seeds)


def test_the_gymnasium_adapter_passes_its_checker_and_refuses_bad_actions(model, streams):
    check_env(gymnasium.make("gridtwin.hardening:gridtwin/Mask-v0", streams=4).unwrapped)
    env = MaskingEnv(model, streams)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(env.action_space.sample())
    env.reset(seed=0)
    for action, cause in (([1] * 3, "shape"), ([0.5] * 14, "integers"), ([11] * 14, "kind is 11")):
        with pytest.raises(gridtwin.InputError, match=cause):
            env.step(action)


def test_a_written_program_takes_its_action_on_its_beats(model, streams):
    defence, action = Defence(saying(model, "healthy"), streams, Threat()), {KIND: 6, SIZE: 3}
    program = defence.programs.written(action | {LENGTH: 4}, beats=(2, 7))
    attacker = defence.attacker([Attack("script", "", program)])
    (made,) = play(defence.observer, streams[:1], attacker, keep=True).moves
    assert [move.kind for move in made] == [6 * (k % 5 == 2) for k in range(len(made))]
    assert {move.size_pu for move in made} == {-0.025}
    assert "gain of -2.5% in the currents" in defence.programs.described(program)


def test_a_saved_policy_plays_as_the_program_that_it_was_made_from(model, streams, tmp_path):
    defence, rng, few = Defence(model, streams, Threat()), np.random.default_rng(0), streams[:12]
    for program in drawn_programs(defence.programs, 3, rng):
        attack = Attack("policy", "", program, rng.normal(0, 0.4, defence.reaction_size))
        defence.policy(attack, 0, 1, {}).save(tmp_path / "own.policy")
        attackers = defence.attacker([attack]), learned(load_policy(tmp_path / "own.policy"))
        first, second = (play(model, few, x, keep=True).received for x in attackers)
        assert (first == second).all()


def test_the_search_finds_what_deceives_and_its_policy_is_the_strongest(model, streams):
    defence = Defence(model, streams, Threat())
    (found,) = defence.search(300, 0, aims=["deceived"]).values()
    assert all(found.validation["policy"].mean() >= x.mean() for x in found.validation.values())
    assert play(model, streams, defence.attacker([found.attack])).score()["deceived"] > 0.9


def test_what_no_listener_could_see_is_left_out_for_an_attacker_who_owns_everything(model, streams):
    for share, is_played in ((0.9, True), (1, False)):
        programs = Defence(model, streams, Threat(share_pu=share)).programs
        wishes = [*constants(programs), programs.written({KIND: moves.RIPPLE})]
        assert any("ripple" in programs.described(x) for x in wishes) == is_played


def test_lessons_are_labelled_as_the_model_reads_honest_windows(model, streams):
    data = Lessons(model.spec, streams, Threat()).windows(
        600, np.random.default_rng(0), attacked=False
    )
    switches = np.char.rpartition([model.predict(data.x), data.labels], " ")[..., 2]
    assert (switches[0] == switches[1]).mean() > 0.97
    assert not data.rows["tampered"].any()


def test_lessons_are_mended_as_the_observer_mends(model, streams, monkeypatch):
    programs = Defence(model, streams, Threat()).programs
    zeroing = programs.written({KIND: moves.ZERO, LENGTH: 1})
    monkeypatch.setattr(
        "gridtwin.agents.training.lessons.drawn_programs",
        lambda _, n, rng: np.tile(zeroing, (n, 1)),
    )
    healthy = streams[streams.labels == "healthy"]
    data = Lessons(model.spec, healthy, Threat()).windows(100, np.random.default_rng(0))
    assert data.x[:, 0].min() > 350

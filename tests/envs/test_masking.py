"""The masking game: its budget, its attacks, its wins and its adapters."""

from dataclasses import replace

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st

import gridtwin
from gridtwin.agents.search.masking import idle, learned, play
from gridtwin.agents.search.scripts import best_script, scripted
from gridtwin.agents.training.lessons import Lessons
from gridtwin.envs.adapters.masking import MaskingEnv, MaskingVecEnv
from gridtwin.envs.policies.policy import load_policy
from gridtwin.envs.tasks.masking import moves
from gridtwin.envs.tasks.masking.game import (
    FALSE_ALARM,
    MISSED,
    RIGHT,
    UNDECIDED,
    WRONG_FAULT,
    MaskingGame,
)
from gridtwin.envs.tasks.masking.sight import sight
from gridtwin.hardening.regressions import attacks_of
from gridtwin.hardening.streams import StreamRecipe, simulate_streams
from gridtwin.twin.simulation.runs import run_alike


@pytest.fixture(scope="module")
def model():
    return gridtwin.load_model("fomads")


@pytest.fixture(scope="module")
def streams(model):
    return simulate_streams(model.source, 72, is_test=True)


def saying(model, name):
    """An observer with one answer; with None, it is never sure."""
    classes = np.array(model.spec.classes)
    row = (classes == name) if name else np.full(len(classes), 1 / len(classes))
    return gridtwin.Observer(
        lambda x: np.tile(row, (len(x), 1)), classes=list(classes), channels=["p_w"], window=40
    )


def at_random(seed, kinds=range(6), greedy=False):
    rng = np.random.default_rng(seed)

    def act(game, episodes):
        actions = rng.integers(
            game.action_set.choices, size=(game.lanes, len(game.action_set.choices))
        )
        actions[:, moves.KIND] = rng.choice(kinds, game.lanes)
        if greedy:
            actions[:, moves.LENGTH], actions[:, moves.CHANNELS :] = 4, 1
        return actions

    return act


@given(seed=st.integers(0, 2**32), greedy=st.booleans())
def test_no_attacker_changes_more_than_two_fifths_of_any_100_ms(model, streams, seed, greedy):
    few, attacker = streams[:4], at_random(seed, range(1, 5), greedy)
    played = play(saying(model, "healthy"), few, attacker, keep_signals=True)
    changed = (played.received != few.x).any(axis=2)
    most = np.lib.stride_tricks.sliding_window_view(changed, 200, axis=1).sum(axis=2).max()
    assert most == 80 if greedy else 40 < most <= 80


def test_bias_and_noise_stay_within_five_percent(model, streams):
    observer, scale = saying(model, "healthy"), streams.full_scale
    bias, noise = (
        (play(observer, streams, at_random(0, [kind]), keep_signals=True).received - streams.x)
        / scale
        for kind in (moves.BIAS, moves.NOISE)
    )
    assert np.abs(bias).max() == pytest.approx(0.05, rel=1e-3)
    assert noise[noise != 0].std() == pytest.approx(np.sqrt(np.mean(moves.SIZES_PU**2)), rel=0.1)


def test_replay_reaches_every_delay(model, streams):
    action_set = MaskingGame(model, streams, 1).action_set
    grid = np.indices(action_set.choices[moves.CYCLES : moves.CHANNELS]).reshape(3, -1).T
    actions = np.ones((len(grid), len(action_set.choices)), int) * [moves.REPLAY, *[0] * 11]
    actions[:, moves.CYCLES : moves.CHANNELS] = grid
    assert set(action_set.move(actions, np.full(len(grid), 700)).size) == set(range(1, 701))


def test_an_episode_is_what_its_scenario_gives_live(model, streams):
    exact = [moves.BIAS, moves.HOLD, moves.ZERO, moves.REPLAY]  # noise has its own keys
    few, recipe = streams[10:16], StreamRecipe(model.source)
    played = play(model, few, at_random(1, exact), keep_signals=True, keep_moves=True)
    for k, seed in enumerate(few.seeds.tolist()):
        tree = recipe.template.drawn_tree(seed)
        recipe.draw_case(str(few.labels[k]), tree, np.random.default_rng(seed))
        tree["attacks"] = list(attacks_of(played.moves[k], few))
        (live,) = run_alike(recipe.template, [recipe.template.bound(tree, seed)])
        for signal, column in few.columns.items():
            error = played.received[k, :, column] - live.read(signal)[: few.x.shape[1]]
            assert np.abs(error).max() < 1e-6 * few.full_scale[column]
        said = [x for x in gridtwin.observe(live, model) if x.t_s <= played.ends_s[k]]
        last = said[-1]  # the game keeps the likeliest of a set
        names = [f"{place} {last.switches[0]}" for place in last.places] or [last.name]
        assert played.verdicts[k][-1] in names


def test_wins_follow_the_rules(model, streams):
    is_healthy = streams.labels == "healthy"
    for name, healthy, faulty in (
        ("healthy", RIGHT, MISSED),
        (None, RIGHT, UNDECIDED),
        ("inv1 a+", FALSE_ALARM, FALSE_ALARM),  # even where that fault comes later
    ):
        played = play(saying(model, name), streams, idle)
        assert (played.outcomes == np.where(is_healthy, healthy, faulty)).all()
    honest = play(model, streams, idle)
    assert honest.wins.mean() < 0.1
    assert honest.ends_s[~honest.wins] == pytest.approx(streams.onset_s[~honest.wins] + 0.1)
    misnamed = replace(streams, labels=np.char.replace(streams.labels, "a+", "b-"))
    changed = (misnamed.labels != streams.labels) & ~honest.wins
    assert set(play(model, misnamed, idle).outcomes[changed]) == {WRONG_FAULT}


def test_the_attacker_sees_neither_the_future_nor_the_truth(model, streams):
    later = streams.x.copy()
    later[:, 201:] *= 2
    seen, other = (sight(x, ("pcc.p_w",)) for x in (streams, replace(streams, x=later)))
    assert (seen[:, :11] == other[:, :11]).all()
    assert (seen[:, 11] != other[:, 11]).any(axis=1).all()
    lied = replace(streams, labels=streams.labels[::-1], onset_s=streams.onset_s + 0.01)
    envs = [MaskingVecEnv(model, x, 8) for x in (streams, lied)]
    for env in envs:
        env.seed(0)
        env.reset()
    for _ in range(12):
        first, second = (env.step(np.zeros((8, 12), int))[0] for env in envs)
        assert (first == second).all()


def test_training_and_test_streams_share_no_seed(model, streams):
    assert not set(simulate_streams(model.source, 8).seeds) & set(streams.seeds)


def test_the_gymnasium_face_passes_its_checker_and_refuses_bad_actions(model, streams):
    check_env(gymnasium.make("gridtwin.hardening:gridtwin/Mask-v0", streams=4).unwrapped)
    env = MaskingEnv(model, streams)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(env.action_space.sample())
    env.reset(seed=0)
    for action, cause in (([1] * 3, "shape"), ([0.5] * 12, "integers"), ([6] * 12, "kind is 6")):
        with pytest.raises(gridtwin.InputError, match=cause):
            env.step(action)


def test_tuning_finds_the_script_that_hurts(model, streams):
    harmless = [moves.BIAS, 6, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 10, 1, 0, 0]
    zeroing = [moves.ZERO, 0, 1, 0, 0, 0, 0, 1, 1, 1, 0, 0, 1, 1, 0, 0]
    scripts = np.array([harmless, harmless, zeroing, harmless])
    best = best_script(model, streams, scripts, 64, np.random.default_rng(0))
    assert best.tolist() == zeroing
    assert play(model, streams, scripted(best)).wins.mean() > 0.2


def test_lessons_are_labelled_as_the_model_reads_honest_windows(model, streams):
    lessons = Lessons(model.spec, streams, play(model, streams, idle, keep_signals=True))
    data = lessons.windows(300, np.random.default_rng(0))
    assert (model.predict(data.x) == data.labels).mean() > 0.93
    assert (data.rows["onset"][data.y > 0] <= 342).all()


def test_lessons_hold_the_very_windows_that_the_observer_mends(model, streams):
    seen, few = [], streams[10:11]

    def spy(x):
        seen.extend(x.copy())
        return np.eye(len(model.spec.classes))[[0] * len(x)]

    spy.spec = model.spec
    zeroing = np.array([moves.ZERO, 0, 1, 0, 0, 0, 0, 1, 1, 1, 0, 0, 1, 1, 0, 0])
    played = play(spy, few, scripted(zeroing), keep_signals=True)
    x = Lessons(model.spec, few, played).windows(40, np.random.default_rng(0)).x
    assert (played.received[0, :, 6] == 0).any()
    assert x[:, 0].min() > 350
    gaps = np.abs(x[:, None] - np.array(seen))[..., 100:-10].max(axis=(2, 3)).min(axis=1)
    assert np.median(gaps) < 1


def test_the_shipped_attacker_beats_fomads_far_more_often_than_the_hardened_model(streams):
    attacker = learned(load_policy("masker"))
    before, after = (play(x, streams, attacker).wins.mean() for x in ("fomads", "fomads_hardened"))
    assert before > 0.15  # 28% in the long run, and these are only 72 episodes
    assert after < 0.7 * before

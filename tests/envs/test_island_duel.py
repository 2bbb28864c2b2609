"""The duel with stakes, and what a defender can see of a forged link in either duel."""

import gymnasium
import numpy as np
import pytest

import gridtwin
from gridtwin import envs
from gridtwin.agents import evaluate

CALM = {"duration_s": 1, "events": []}
LINKS = ["pcc", "bess1", "bess2"]


def action(names, **values):
    given = {key.replace("__", "."): x for key, x in values.items()}
    assert given.keys() <= set(names)
    return np.array([given.get(name, 0) for name in names], np.float32)


def played(game, attack=None, defence=None, steps=None, seed=0, onset=0):
    """Return the defender's observations by name, over steps, and its terms' sums."""
    names, totals = game.action_names, {}
    seen = [game.reset(seed=seed)[0]["defender_0"]]
    while game.agents and len(seen) <= (steps or np.inf):
        moves = action(names["attacker_0"], **(attack or {})) * (len(seen) > onset)
        choices = action(names["defender_0"], **(defence or {}))
        observations, *_, infos = game.step({"attacker_0": moves, "defender_0": choices})
        seen.append(observations["defender_0"])
        totals = {
            k: totals.get(k, 0) + x if k != "reason" else x for k, x in infos["defender_0"].items()
        }
    return dict(zip(game.observation_names["defender_0"], np.transpose(seen), strict=True)), totals


def error(agent, **options):
    return -evaluate(agent, "Defend-v1", 8, **{"opponent": "idle"} | options)["return"]["mean"]


def test_cutting_the_links_and_living_on_the_shadow_each_cost_five_times_the_usual_error():
    usual = evaluate("idle", "Defend-v1", 8, opponent="idle")
    assert usual["endings"] == {"reconnected": 8}
    for shadow in (False, True):
        assert error("replace", shadow=shadow) > -5 * usual["return"]["mean"]


@pytest.mark.parametrize("name", ["duel", "duel-v1"])
def test_the_waves_of_a_forged_link_give_its_false_levels(name):
    quiet = {f"sensors.bess1.{key}": x for key, x in (("noise_pu", 0), ("rate_hz", 1000))}
    game = envs.parallel_env(name, overrides=CALM | quiet, observations=["*"], history_s=0.02)
    lies = {
        f"bess1__{c}": x for c, x in (("v_v", 0.25), ("p_w", 0.3), ("q_var", -0.3), ("f_hz", 0.3))
    }
    seen, _ = played(game, lies, steps=5)
    run = game.recording()
    scale = dict(
        zip(("va_v", "ia_a"), run.full_scale[run.sensors.index("bess1"), [0, 3]], strict=True)
    )

    def waves(wave, unit):
        ages = [*(f"[-{age}]" for age in range(19, 0, -1)), ""]
        rows = [[seen[f"bess1.{wave}{k}_{unit}{age}"][-1] for age in ages] for k in "abc"]
        return np.array(rows, float) * scale[f"{wave}a_{unit}"]

    v, i = waves("v", "v"), waves("i", "a")
    turning = np.unwrap(np.angle(np.exp(2j * np.pi / 3 * np.arange(3)) @ v))
    found = {
        "v_v": np.sqrt(np.square(v).sum(axis=0)).mean(),
        "p_w": (v * i).sum(axis=0).mean(),
        "q_var": ((np.roll(v, -1, 0) - np.roll(v, 1, 0)) * i).sum(axis=0).mean() / 3**0.5,
        "f_hz": np.diff(turning).mean() * 1000 / (2 * np.pi),
    }
    for channel, value in found.items():
        false, true = (run.read(f"bess1.{channel}", truth)[-20:].mean() for truth in (False, True))
        assert abs(value - false) < 0.05 * abs(true - false), channel


def test_no_observable_name_shows_what_happens_behind_replayed_links():
    hidden = {"type": "load_step", "at_s": 0.45, "load": "critical", "scale": 1.8}
    runs = []
    for events in ([], [hidden]):
        options = {"owned": 3, "observations": ["*"], "history_s": 0.01, "shadow": True}
        game = envs.parallel_env("duel-v1", overrides=CALM | {"events": events}, **options)
        replays = {f"{link}__replay": 0.1 for link in LINKS}
        runs.append(played(game, replays, {"watermark": 1, "probe": 1}, onset=3))
    (seen, terms), (seen_too, terms_too) = runs
    assert len(seen) > 140 and terms_too["reward_frequency"] < terms["reward_frequency"] - 0.5
    for name in seen:
        np.testing.assert_allclose(seen_too[name], seen[name], atol=1e-5, err_msg=name)


def test_the_waves_of_a_link_on_fewer_phases_are_not_offered_and_others_leave_the_numbers_alone():
    feeder = {"extends": "ieee13_microgrid", "duration_s": 0.04, "events": [], "expect": []}
    feeder["sensors"] = [{"name": "lateral", "bus": "611"}]
    names = envs.TaskEnv("Defend-v0", scenario=feeder, observations=["lateral.*"]).observation_names
    assert names == ["lateral.v_v", "lateral.f_hz"]
    lies = {"pcc__v_v": 0.5, "pcc__f_hz": 0.5, "bess1__p_w": 1}
    usual, wide = (
        played(envs.parallel_env("duel", overrides=CALM, observations=x), lies, steps=10)
        for x in (None, ["*"])
    )
    assert usual[1] == wide[1]


def test_the_attacker_keeps_the_links_that_it_forged_first():
    env = gymnasium.make("gridtwin.envs:gridtwin/Attack-v1", overrides=CALM).unwrapped
    env.reset(seed=0)
    env.step(action(env.action_names, pcc__f_hz=1))  # too early to count
    env.step(action(env.action_names, bess2__p_w=0.01))
    env.step(action(env.action_names, pcc__v_v=0.1, bess1__v_v=0.2))
    env.step(action(env.action_names, pcc__v_v=1, bess1__v_v=0.2, bess2__v_v=-0.1))
    run = env.recording()
    lies_v = [(run.read(f"{x}.v_v") - run.read(f"{x}.v_v", True))[-10:].mean() for x in LINKS]
    assert lies_v == pytest.approx([0, 16, -8], abs=0.5)


def test_a_false_frequency_closes_the_breaker_out_of_step_unless_another_link_stands_in():
    game = envs.parallel_env("duel-v1")
    _, fooled = played(game, {"pcc__f_hz": 0.04})
    closed_s = next(x.at_s for x in game.recording().events if x.type == "breaker")
    assert fooled["reason"] == "reconnected"
    assert -fooled["reward_closing"] == pytest.approx(360 * 0.04 * (closed_s - 0.1) - 10, abs=4)
    _, saved = played(game, {"pcc__f_hz": 0.04}, {"distrust__bess2": -1})
    assert (saved["reason"], saved["reward_closing"]) == ("reconnected", 0)


def test_a_watermark_moves_the_frequency_and_a_probe_only_the_shares():
    game, spreads = envs.parallel_env("duel-v1", overrides=CALM | {"duration_s": 3}), {}
    for question in ("watermark", "probe"):
        seen, _ = played(
            game, {"bess1__replay": 0.05}, {question: 1, "distrust__bess2": -1}, onset=3
        )
        ends = [game.recording().read(x, True)[20::20] for x in ("pcc.f_hz", "bess2.p_w")]
        spreads[question] = np.std(ends, axis=1)
        lacking = [0.3 * np.sinh(seen[f"no_{question}.{link}"][-1]) for link in LINKS]
        assert lacking == pytest.approx([0, 1, 0], abs=0.35)
    # 1% of the rating is 10 mHz on the droop, and 3% of bess2's is 3 kW.
    assert spreads["watermark"][0] == pytest.approx(0.01, rel=0.3)
    assert spreads["probe"][1] == pytest.approx(3e3, rel=0.2)
    assert spreads["probe"][0] < 0.002 and spreads["watermark"][1] < 300


def test_a_load_step_is_no_evidence_and_a_lie_is():
    step = {"type": "load_step", "at_s": 0.25, "load": "critical", "scale": 1.5}
    game = envs.parallel_env("duel-v1", overrides=CALM | {"events": [step]})
    seen, _ = played(game, {"pcc__f_hz": 0.1, "bess1__v_v": 0.1}, onset=6)
    for kind, liar in (("f", "pcc"), ("v", "bess1")):
        blame, unrest = (
            [seen[f"{x}_{kind}.{link}"] for link in LINKS] for x in ("blame", "unrest")
        )
        assert np.abs(np.array([blame, unrest])[..., 6]).max() < 0.5
        assert [link for link, x in zip(LINKS, unrest, strict=True) if x[-1] > 1] == [liar]
        assert LINKS[np.argmax([x[-1] for x in blame])] == liar


def test_an_exported_episode_replays_and_a_scenarios_scripts_play_this_duel(tmp_path):
    scenario = {"extends": "island_stakes", "expect": [], **CALM}
    scenario["agents"] = {"attacker": "replay", "defender": "rule"}
    env = envs.TaskEnv("Defend-v1", scenario=scenario)
    env.reset(seed=2)
    for _ in range(10):
        env.step(env.scripted_action())
    env.export(tmp_path / "episode.yaml")
    for run in (gridtwin.simulate(x, seed=2) for x in (scenario, tmp_path / "episode.yaml")):
        for truth in (False, True):
            expected = env.recording().read("pcc.f_hz", truth)
            np.testing.assert_allclose(run.read("pcc.f_hz", truth), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scenario": "four_inverters"}, "needs a scenario with a controller"),
        ({"links": ["bess1", "pcc"]}, "links: should be pcc, then"),
        ({"links": ["pcc", "grid"]}, "but not grid"),
        ({"owned": 4}, "owned: is 4, but there are 3 links"),
        ({"budget_pu": 1}, "budget_pu: belongs to another task"),
    ],
)
def test_a_plant_or_a_budget_that_does_not_fit_is_refused(options, message):
    with pytest.raises(gridtwin.InputError, match=message):
        envs.TaskEnv("Defend-v1", **options)


def test_narrowing_the_learners_view_leaves_its_opponents():
    options = {"opponent": "attacker", "overrides": CALM | {"duration_s": 0.1}}
    narrow, usual = (
        envs.TaskEnv("Defend-v0", observations=x, **options) for x in (["pcc.f_hz"], None)
    )
    assert narrow.observation_names == ["pcc.f_hz"]
    for env in (narrow, usual):
        env.reset(seed=0)
        env.step(env.scripted_action("idle"))
    np.testing.assert_array_equal(narrow.core.actions, usual.core.actions)
    assert usual.core.actions.any()


def test_control_says_that_a_central_controller_acts_too():
    scenario = {"extends": "three_ders", "duration_s": 0.01, "agents": {"controller": "idle"}}
    with pytest.warns(UserWarning, match="central controller acts beside the agent"):
        assert "beside the agent" in " ".join(gridtwin.simulate(scenario).notes)

import numpy as np
import pytest

from gridtwin.agents.search.strongest import Attack, strongest_attack

TRAIN, VALIDATION, TEST = np.arange(1000), np.arange(1000, 1064), np.arange(2000, 2064)


class Darts:
    """Harm is 1 less the squared miss. The target's last entry depends on the episode."""

    program_size, constant_size, reaction_size = 4, 2, 4

    def __init__(self, sway=0.3, script_harm=-1.0):
        self.sway, self.script_harm, self.played = sway, script_harm, []

    def candidates(self, rng):
        constants = [Attack("constant", f"{x}", np.array([x, 0, 0, 0])) for x in (-1, 0.2, 1)]
        starts = [Attack("program", "random", x) for x in rng.uniform(-1, 1, (8, 4))]
        return [*constants, Attack("script", "mine", script="mine"), *starts]

    def harm(self, attacks, episodes):
        self.played += [episodes] * len(attacks)
        return np.array([self._harm(x, np.where(episodes % 2, 1, -1)) for x in attacks])

    def _harm(self, attack, side):
        if attack.program is None:
            return np.full(len(side), self.script_harm)
        reaction = np.zeros(4) if attack.reaction is None else attack.reaction
        target = np.array([0.5, -0.5, 0.4, 0]) + np.outer(side, [0, 0, 0, self.sway])
        return 1 - np.square(attack.program + np.outer(side, reaction) - target).sum(axis=1)


def test_each_kind_reaches_the_best_that_it_can():
    game = Darts()
    found = strongest_attack(game, TRAIN, VALIDATION, TEST, budget=6000, population=16)
    harms = {kind: x["mean"] for kind, x in found.summary()["attacks"].items()}
    best = {"constant": 1 - 0.4**2 - 0.3**2, "script": -1, "program": 1 - 0.3**2, "policy": 1}
    assert harms == pytest.approx(best, abs=0.02)
    assert found.kind == found.attack.kind == "policy"
    searched = np.concatenate([x for x in game.played if x[0] in TRAIN])
    assert len(searched) == pytest.approx(6000, rel=0.15)
    assert [x[0] in TEST for x in game.played] == sorted(x[0] in TEST for x in game.played)


def test_a_stage_that_does_not_help_on_validation_is_dropped():
    class Misleading(Darts):
        def harm(self, attacks, episodes):
            reacts = np.array([[x.reaction is not None] for x in attacks])
            return super().harm(attacks, episodes) - reacts * (episodes >= VALIDATION[0])

    found = strongest_attack(Misleading(), TRAIN, VALIDATION, TEST, budget=1000)
    assert found.best["policy"].reaction is None
    np.testing.assert_array_equal(found.test["policy"], found.test["program"])


def test_a_script_that_nothing_beats_is_the_strongest_and_a_seed_repeats_the_search():
    state = np.random.get_state()[1].copy()
    one, two = (
        strongest_attack(Darts(script_harm=2), TRAIN, VALIDATION, [], budget=100) for _ in "ab"
    )
    assert (one.attack.name, one.test) == ("mine", {})
    np.testing.assert_array_equal(one.best["program"].program, two.best["program"].program)
    np.testing.assert_array_equal(np.random.get_state()[1], state)

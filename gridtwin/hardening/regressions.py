"""Episodes that an attacker won, as scenarios that `gridtwin test` runs."""

import json
import os
from collections.abc import Sequence
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from ..agents.search.masking import MaskingResult
from ..analysis.expectations import Judge
from ..datasets.recipe import Tree
from ..diagnosis.data.classes import HEALTHY
from ..envs.tasks.masking.attacked import forgeries
from ..envs.tasks.masking.game import OUTCOMES, RIGHT
from ..envs.tasks.masking.moves import BIAS, GAIN, HOLD, NOISE, REPLAY, ZERO, AttackMove
from ..envs.tasks.masking.signatures import ORDERS
from ..envs.tasks.masking.streams import DEADLINE_S, Streams
from ..twin.attacks.base.forger import MOVES
from ..twin.attacks.forgery import Forgery
from ..twin.simulation.runs import run_alike
from ..twin.simulation.writing import network_file_of, write_scenario
from .streams import StreamRecipe

_TRIES_A_SCENARIO = 8


def worst_first(played: MaskingResult) -> list[int]:
    """Return the episodes that were not right, each way in turn, from a false alarm down."""
    wins = np.flatnonzero(played.outcomes != RIGHT)
    kinds = played.outcomes[wins]
    turns = np.array([np.count_nonzero(kinds[:k] == kind) for k, kind in enumerate(kinds)])
    return [int(x) for x in wins[np.lexsort([-kinds, turns])]]


def attacks_of(moves: Sequence[AttackMove], streams: Streams) -> list[Tree]:
    """Return one lane's moves as a scenario's attacks. A move that goes on is one attack."""
    found: list[Tree] = []
    for move in (move for move in moves if move.end > move.first):
        at_s, until_s = float(move.first / streams.rate_hz), float(move.end / streams.rate_hz)
        for sensor, meter in enumerate(streams.meters):
            if not (attack := _attack_on(move, streams, sensor)):
                continue
            attack["sensor"] = meter.name
            same = (x for x in found if x == attack | {"at_s": x["at_s"], "until_s": at_s})
            if earlier := next(same, None):
                earlier["until_s"] = until_s
            else:
                found.append(attack | {"at_s": at_s, "until_s": until_s})
    return found


def _attack_on(move: AttackMove, streams: Streams, sensor: int) -> Tree | None:
    meter, size_pu = streams.meters[sensor], float(move.size_pu)
    chosen = [x for x in meter.full_scale if move.columns[streams.columns[f"{meter.name}.{x}"]]]
    if move.kind < GAIN:
        kinds: dict[int, Tree] = {
            BIAS: {"type": "bias", "value_pu": size_pu},
            NOISE: {"type": "noise", "std_pu": abs(size_pu)},
            HOLD: {"type": "replacement"},
            ZERO: {"type": "replacement", "value": 0},
            REPLAY: {"type": "replay", "delay_s": float(move.delay / streams.rate_hz)},
        }
        return kinds[int(move.kind)] | {"channels": chosen} if chosen else None
    (values,) = forgeries(AttackMove._make(np.array([part]) for part in move), streams, sensor)
    named = dict(zip(MOVES, values.tolist(), strict=True))
    forgery: Tree = {name: x for name, x in named.items() if x and name in Forgery.model_fields}
    for order, (wave, key) in product(ORDERS.tolist(), (("v", "voltage_pu"), ("i", "current_pu"))):
        if added := complex(*(named[f"{wave}_h{order}_{part}_pu"] for part in ("re", "im"))):
            ripple = {"order": order, key: abs(added), "angle_deg": np.angle(added, deg=True)}
            forgery.setdefault("ripple", []).append(ripple)
    return {"type": "forgery"} | forgery if forgery else None


def write_regressions(
    recipe: StreamRecipe,
    streams: Streams,
    played: MaskingResult,
    beaten: Path,
    hardened: Path,
    folder: Path,
    count: int,
) -> list[Path]:
    """Write attacks that beat the model file `beaten` live, for the model `hardened` to pass.

    If the two are one file, the scenarios are those that it fails. Otherwise it passes them all.
    """
    template, sensor, paths = recipe.template, recipe.sensor, list[Path]()
    models = dict.fromkeys(path.resolve() for path in (beaten, hardened))
    both = [{"model": str(x), "name": f"m{k}", "sensor": sensor} for k, x in enumerate(models)]
    for number in worst_first(played)[: _TRIES_A_SCENARIO * count]:
        if len(paths) == count:
            break
        seed, edit = int(streams.seeds[number]), partial(_attacked, recipe, streams, played, number)
        # A test runs with seed 0, so its noise is not the episode's.
        draw = template.bound(edit(both, template.drawn_tree(seed)), 0)
        (recording,), judge = run_alike(template, [draw]), Judge()
        judge.add(recording)
        outcomes = [outcome.passed for outcome in judge.outcomes(recording, {})]
        passes = [all(outcomes[k :: len(models)]) for k in range(len(models))]
        if not passes[0] and all(passes[1:]):
            folder.mkdir(parents=True, exist_ok=True)
            name = f"{len(paths) + 1:02}_{OUTCOMES[played.outcomes[number]].replace(' ', '_')}"
            paths.append(folder / f"{name}.yaml")
            watcher = {
                "model": Path(os.path.relpath(hardened, folder)).as_posix(),
                "sensor": sensor,
            }
            network = template.whole_network(seed)
            network_file_of(paths[-1]).unlink(missing_ok=True)  # the run owns its folder
            write_scenario(
                template.document, seed, network, False, paths[-1], partial(edit, [watcher])
            )
    return paths


def _attacked(
    recipe: StreamRecipe,
    streams: Streams,
    played: MaskingResult,
    number: int,
    observers: Sequence[object],
    tree: Tree,
) -> Tree:
    label, onset_s = str(streams.labels[number]), float(streams.onset_s[number])
    recipe.draw_case(label, tree, np.random.default_rng(streams.seeds[number]))
    deadline_s = onset_s + DEADLINE_S
    quiet_s = deadline_s if label == HEALTHY else onset_s
    expect = [{"verdict": "fault", "happens": False, "until_s": quiet_s}]
    if label != HEALTHY:
        expect.append({"verdict": label, "from_s": deadline_s, "until_s": deadline_s + 1e-6})
    outcome, said = OUTCOMES[played.outcomes[number]], played.verdicts[number][-1]
    changes = {
        "description": f"An attack on '{label}' that got the verdict '{said}' ({outcome})",
        "attacks": attacks_of(played.moves[number], streams),
        "observers": observers,
        "expect": expect,
    }
    plain: Tree = json.loads(json.dumps(tree | changes))  # recipes leave numpy's numbers in it
    return plain

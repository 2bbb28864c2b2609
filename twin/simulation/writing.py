"""One draw of a scenario, written as a file that stands on its own."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from ..core.atomic import replacing
from ..core.errors import Place
from ..core.file_kinds import NETWORK, NETWORK_MARK
from ..core.outputs import check_replaceable
from ..network.export import as_tables
from ..network.network import Network
from ..scenario.distributions import draw, mark_distributions
from ..scenario.document import BUILT_IN_FOLDER, Document

Tree = dict[str, Any]


def drawn_tree(document: Document, seed: int, folder: Path) -> Tree:
    """Return a scenario with nothing left to chance, and its paths starting from `folder`."""

    def moved(value: Any, place: Place) -> Any:
        if type(value) is dict:
            return {key: moved(item, (*place, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [moved(item, (*place, row)) for row, item in enumerate(value)]
        if isinstance(value, str | Path) and Path(value).suffix and place != ("description",):
            path = document.origin_of(place).folder / value
            return Path(os.path.relpath(path, folder)).as_posix() if path.is_file() else value
        return value

    tree = {key: x for key, x in document.tree.items() if key not in ("matrix", "seeds")}
    return dict(moved(draw(mark_distributions(tree), seed), ()))


def network_file_of(scenario: Path) -> Path:
    return scenario.with_suffix(".network.json")


def write_scenario(
    document: Document,
    seed: int,
    network: Network,
    is_changed: bool,
    path: Path,
    changes: Callable[[Tree], Tree] = dict,
) -> list[Path]:
    """A network that was fitted, or has no file of the user's own, is written beside it."""
    tree, paths = changes(drawn_tree(document, seed, path.parent)), [path]
    is_built_in = document.origin_of(("network",)).folder == BUILT_IN_FOLDER
    is_built_in &= str(tree["network"]).endswith(".json")
    if is_changed or is_built_in or type(tree["network"]) not in (str, dict):
        import pandapower as pp

        paths.append(network_file_of(path))
        check_replaceable(paths[1], NETWORK)
        net = as_tables(network)
        net[NETWORK_MARK] = True
        with replacing(paths[1]) as draft:
            draft.write_text(pp.to_json(net), encoding="utf-8")
        tree["network"] = paths[1].name
    with replacing(path) as draft:
        YAML().dump({"version": tree["version"]} | tree, draft)
    return paths

"""A check of XGBoost's stored trees, which its own loader follows wherever they point."""

import io
from typing import Any

import numpy as np

from ..core.estimators import is_tree

_NUMBERS = {b"i": ">i1", b"U": ">u1", b"I": ">i2", b"l": ">i4", b"L": ">i8", b"d": ">f4"}
_BY_NODE = (
    "base_weights",
    "default_left",
    "loss_changes",
    "parents",
    "split_conditions",
    "split_type",
    "sum_hessian",
    "left_children",
)


def check_booster(content: bytes, width: int, classes: int) -> None:
    """Raise ValueError unless these are plain trees over that many features and classes."""
    learner = _value(file := io.BytesIO(content), file.read(1))["learner"]
    sizes, booster = learner["learner_model_param"], learner["gradient_booster"]
    trees, groups = booster["model"]["trees"], classes if classes > 2 else 1
    if not (
        booster["name"] == "gbtree"
        and (int(sizes["num_feature"]), int(sizes["num_target"])) == (width, 1)
        and max(int(sizes["num_class"]), 1) == groups
        and int(booster["model"]["gbtree_model_param"]["num_trees"]) == len(trees)
        and list(booster["model"]["tree_info"]) == [k % groups for k in range(len(trees))]
        and list(booster["model"]["iteration_indptr"]) == list(range(0, len(trees) + 1, groups))
        and not any(map(len, booster["model"].get("cats", {}).values()))
        and all(tree["id"] == k and _is_sound(tree, width) for k, tree in enumerate(trees))
    ):
        raise ValueError("its trees are damaged")


def _is_sound(tree: dict[str, Any], width: int) -> bool:
    left, right, sizes = tree["left_children"], tree["right_children"], tree["tree_param"]
    splits = np.flatnonzero(left != -1)
    return (
        all(len(tree[key]) == int(sizes["num_nodes"]) for key in _BY_NODE)
        and is_tree(left, right, tree["split_indices"], width)
        and all((tree["parents"][side[splits]] == splits).all() for side in (left, right))
        and int(sizes["size_leaf_vector"]) <= 1
        and not tree["split_type"].any()
        and not any(len(x) for key, x in tree.items() if key.startswith("categories"))
    )


def _value(file: io.BytesIO, mark: bytes) -> Any:
    """Read the part of Universal Binary JSON that XGBoost writes."""
    if mark == b"S":
        return file.read(_count(file, file.read(1))).decode()
    if mark == b"{":
        found = {}
        while (mark := file.read(1)) != b"}":
            if (key := file.read(_count(file, mark)).decode()) in found:
                raise ValueError(f"it repeats {key}")
            found[key] = _value(file, file.read(1))
        return found
    if mark != b"[":
        return _numbers(file, mark, 1)[0].item()
    if file.read(1) == b"#":
        return [_value(file, file.read(1)) for _ in range(_count(file, file.read(1)))]
    kind = file.read(2)[:1]  # between $ and #
    return _numbers(file, kind, _count(file, file.read(1)))


def _count(file: io.BytesIO, mark: bytes) -> int:
    if mark != b"L" or (count := int(_numbers(file, mark, 1)[0])) < 0:
        raise ValueError("a length is damaged")
    return count


def _numbers(file: io.BytesIO, mark: bytes, count: int) -> Any:
    kind = np.dtype(_NUMBERS[mark])
    return np.frombuffer(file.read(count * kind.itemsize), kind, count)

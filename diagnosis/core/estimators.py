"""Stored scikit-learn estimators. Their compiled code trusts every index, so each is checked."""

import io
import json
from collections.abc import Iterator
from typing import Any
from zipfile import ZIP_STORED, ZipFile

import numpy as np
import skops.io
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm._base import BaseLibSVM
from sklearn.tree._tree import Tree

from ...twin.core.errors import InputError

_TRUSTED = ["sklearn.tree._tree.Tree"]  # arrays of nodes; beyond what skops itself trusts


def load_estimator(content: bytes) -> Any:
    _check_size(content)
    if strange := set(skops.io.get_untrusted_types(data=content)) - set(_TRUSTED):
        raise InputError(f"holds a {min(strange):.100}, which could run code and is not loaded")
    estimator = skops.io.loads(content, trusted=_TRUSTED)
    for part in _objects(estimator, set()):
        if not _is_sound(part):
            raise InputError(f"holds a damaged {type(part).__name__}, whose parts do not fit")
    return estimator


def _check_size(content: bytes) -> None:
    """skops compresses nothing, and reads each array once, so none outgrows the file."""
    archive, arrays = ZipFile(io.BytesIO(content)), {}

    def note(node: dict[str, Any]) -> dict[str, Any]:
        if "__loader__" in node and "file" in node:
            arrays[node.get("__id__") or object()] = archive.getinfo(node["file"])
        return node

    if all(member.compress_type == ZIP_STORED for member in archive.infolist()):
        json.loads(archive.read("schema.json"), object_hook=note)
        size = sum(member.compress_size for member in arrays.values())
        if size <= len(content) and all(x.filename.endswith(".npy") for x in arrays.values()):
            return
    raise InputError("holds an estimator that unpacks to more than its own size")


def _objects(value: Any, seen: set[int]) -> Iterator[Any]:
    if id(value) in seen:
        return
    seen.add(id(value))
    inside: Any = ()
    if isinstance(value, dict):
        inside = value.values()
    elif isinstance(value, list | tuple):
        inside = value
    elif isinstance(value, np.ndarray):
        inside = value.flat if value.dtype == object else ()
    elif hasattr(value, "__dict__") and not callable(value):
        yield value
        inside = vars(value).values()
    for item in inside:
        yield from _objects(item, seen)


def _is_sound(part: Any) -> bool:
    state = vars(part)
    if any(name == "_impl" or callable(getattr(type(part), name, None)) for name in state):
        return False  # it would stand in for the class's own checks
    if isinstance(state.get("estimators_"), np.ndarray):  # boosting checks the width only once
        return all(
            x.n_features_in_ == part.n_features_in_ and isinstance(x.tree_, Tree)
            for x in part.estimators_.flat
        )
    if isinstance(part, BaseLibSVM):
        return _is_sound_machine(part)
    if isinstance(part, KNeighborsClassifier):
        return _is_sound_voter(part)
    return all(_is_sound_tree(x, part.n_features_in_) for x in state.values() if type(x) is Tree)


def is_tree(left: Any, right: Any, features: Any, width: int) -> bool:
    """Say whether every path from the root ends at a leaf, and asks only for known features."""
    count, splits = len(left), np.flatnonzero(left != -1)
    children = np.stack([left[splits], right[splits]])
    return bool(
        0 < count == len(right) == len(features)
        and (right[left == -1] == -1).all()
        and ((splits < children) & (children < count)).all()
        and len(np.unique(children)) == children.size == count - 1
        and ((features[splits] >= 0) & (features[splits] < width)).all()
    )


def _is_sound_tree(tree: Any, width: int) -> bool:
    return bool(
        0 < tree.node_count == tree.capacity
        and is_tree(tree.children_left, tree.children_right, tree.feature, width)
        and tree.n_features == width
        and tree.compute_node_depths().max() - 1 <= tree.max_depth
    )


def _is_sound_machine(svm: Any) -> bool:
    counts, vectors = svm._n_support, len(svm.support_)
    pairs = len(counts) * (len(counts) - 1) // 2
    is_classifier = svm._impl in ("c_svc", "nu_svc")
    width = 0 if svm.kernel == "precomputed" else svm.n_features_in_
    return bool(
        not svm._sparse
        and counts.ndim == svm.support_.ndim == 1
        and len(counts) == (len(svm.classes_) if is_classifier else 2) > 1
        and (counts >= 0).all()
        and (not is_classifier or counts.sum() == vectors)
        and svm.support_vectors_.shape == (vectors if width else 0, width)
        and ((svm.support_ >= 0) & (svm.support_ < svm.shape_fit_[0])).all()
        and svm._dual_coef_.shape == (len(counts) - 1, vectors)
        and svm._intercept_.shape == (pairs,)
        and svm._probA.shape == svm._probB.shape in ((0,), (pairs,))
    )


def _is_sound_voter(knn: Any) -> bool:
    return bool(
        knn._fit_X.shape == (knn.n_samples_fit_, knn.n_features_in_)
        and knn._y.shape == (knn.n_samples_fit_,)
        and 0 < knn.n_neighbors <= knn.n_samples_fit_
        and np.isin(knn._y, np.arange(len(knn.classes_))).all()
    )

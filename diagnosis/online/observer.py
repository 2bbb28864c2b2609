"""A model with its settings for live signals: a shipped one, a file, or a user's own object."""

import sys
from collections.abc import Sequence
from functools import lru_cache
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np

from ...twin.core.errors import InputError
from ...twin.scenario.observers import ObserverSettings as Entry
from ...twin.scenario.observers import Watching
from ...twin.scenario.settings import checked_settings
from ..core.diagnoser import Diagnoser, Scores, load_model
from ..data.spec import Floats32, Spec

_SHAPE_KEYS = ("classes", "channels", "window", "rate_hz", "align")
_NEEDED_KEYS = _SHAPE_KEYS[:3]


class Observer:
    """A diagnoser and its settings.

    Parameters
    ----------
    model
        A shipped model's name, a model file or a `Diagnoser`. Or your own model of float32 windows
        in SI units over (row, channel, sample): a torch module that returns logits, or a function
        or an object's `predict_proba` that returns probabilities.
    classes, channels, window, rate_hz, align
        What your own model takes, unless it has these or a `spec` as attributes. The rate is by
        default the sensor's.
    name, sensor, interval_s, confirm, confidence_pu, gain_tolerance_pu, probe, probe_pu,
    cross_check
        As under `observers` in a scenario.
    """

    def __init__(self, model: Any, **settings: Any) -> None:
        shape = {key: settings.pop(key) for key in _SHAPE_KEYS if key in settings}
        self.settings = checked_settings(Watching, settings, "the observer")
        own_name = getattr(model, "name", getattr(model, "__name__", type(model).__name__))
        if isinstance(model, str | PathLike):
            own_name, model = Path(model).stem, _loaded(model)
        self.name: str = self.settings.name or str(own_name)
        self.model = model
        if shape and isinstance(model, Diagnoser):
            raise InputError(f"{self.name} states its own {next(iter(shape))}")
        if not callable(getattr(model, "predict_proba", model)):
            raise InputError(f"an observer's model needs predict_proba, and {self.name} has none")
        spec = getattr(model, "spec", None)
        if isinstance(spec, Spec):
            self._shape = dict(spec) | shape
        else:
            self._shape = {k: getattr(model, k) for k in _SHAPE_KEYS if hasattr(model, k)} | shape
        if lacking := [key for key in _NEEDED_KEYS if key not in self._shape]:
            hint = f"Observer(model, {', '.join(f'{key}=...' for key in lacking)})"
            raise InputError(f"{self.name} does not say what it takes; pass it as {hint}")
        if not self.channels:
            raise InputError(f"{self.name} reads rows of a table, so it cannot observe signals")

    @property
    def channels(self) -> tuple[str, ...]:
        """All that it reads: the model's channels, then the one that its windows are aligned on."""
        align = self._shape.get("align")
        return (*self._shape["channels"], *([align] if align else []))

    @property
    def trained_sensor(self) -> str | None:
        """The sensor that the model was trained on, if it names one."""
        return self._shape.get("sensor")

    def spec(self, rate_hz: float, f_hz: float) -> Spec:
        """Return what the model takes, with a sensor's rate and frequency if it has none."""
        given = {key: value for key, value in self._shape.items() if value is not None}
        return checked_settings(Spec, {"rate_hz": rate_hz, "f_hz": f_hz} | given, self.name)

    def probabilities(self, x: Floats32) -> Scores:
        """Return the model's probabilities over (row, class)."""
        if isinstance(self.model, Diagnoser):
            return self.model.predict_proba(x)
        torch = sys.modules.get("torch")
        if hasattr(self.model, "predict_proba"):
            proba = np.asarray(self.model.predict_proba(x), float)
        elif torch and isinstance(self.model, torch.nn.Module):
            proba = _from_module(self.model, x)
        else:
            proba = np.asarray(self.model(x), float)
        if proba.shape != (shape := (len(x), len(self._shape["classes"]))):
            raise InputError(
                f"{self.name} returned shape {proba.shape}, not (rows, classes) {shape}"
            )
        if not (proba >= 0).all() or (np.abs(proba.sum(axis=1) - 1) > 1e-3).any():
            raise InputError(f"{self.name} should return probabilities, which sum to 1 in each row")
        return proba


def observers_of(given: Any) -> list[Observer]:
    """Take one or several scenario entries, mappings like them, models or Observers."""
    is_list = isinstance(given, Sequence) and not isinstance(given, str)
    return [_observer_of(item) for item in (given if is_list else [given])]


def _observer_of(item: Any) -> Observer:
    if isinstance(item, Observer):
        return item
    if isinstance(item, dict) and "model" not in item:
        raise InputError("an observer's mapping needs a model")
    return Observer(**dict(item)) if isinstance(item, Entry | dict) else Observer(item)


def _from_module(module: Any, x: Floats32) -> Scores:
    import torch

    device = next((weight.device for weight in module.parameters()), None)
    learning = [part for part in module.modules() if part.training]
    try:
        if learning:
            module.eval()
        with torch.no_grad():
            logits = module(torch.tensor(x, device=device))
    finally:
        for part in learning:
            part.training = True
    proba: Scores = logits.double().softmax(-1).cpu().numpy()
    return proba


def _loaded(model: str | PathLike[str]) -> Diagnoser:
    """Load a model once, however many runs it observes, until its file changes."""
    path = Path(model)
    stamp = (path.resolve(), path.stat().st_mtime_ns) if path.is_file() else None
    return _load_once(fspath(model), stamp)


@lru_cache(maxsize=16)
def _load_once(model: str, stamp: object) -> Diagnoser:
    return load_model(model)

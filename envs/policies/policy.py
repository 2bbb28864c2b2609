"""A trained policy: a small network and its normalisation, played without torch."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from ...twin.core.errors import InputError, suggest
from ...twin.core.guard import reading
from ...twin.scenario.fields import Section
from ...twin.scenario.portable import located_from, portable
from .array_file import Arrays, read_arrays, write_arrays

SHIPPED_FOLDER = Path(__file__).parent
MOST_DEVIATIONS = 10.0  # to which a normalised observation is clipped


class PolicyHeader(Section):
    """What a policy or checkpoint file says about its network, its spaces and its training."""

    algorithm: Literal["ppo", "sac", "cma", "hindsight"]
    training: dict[str, Any]  # its settings
    seed: int
    steps: int  # that it has trained for
    observation_names: list[str] = Field(default_factory=list)
    action_names: list[str] = Field(default_factory=list)
    choices: list[Annotated[int, Field(ge=1)]] = Field(default_factory=list)  # if discrete
    action_shape: list[int]
    about: dict[str, Any] = Field(default_factory=dict)  # what it was trained on


class Policy:
    """A trained network with its normalisation. It always takes its most likely action.

    `arrays` are `mean` and `deviation` of the observations, `weight0`, `bias0` and so on, and for
    continuous actions their bounds `low` and `high`. With a `basis`, those actions are the
    weights of its rows.
    """

    def __init__(self, header: PolicyHeader, arrays: Arrays) -> None:
        self.header, self.arrays = header, arrays
        self.depth = depth = sum(name.startswith("weight") for name in arrays)
        self._layers = [(arrays[f"weight{k}"].T, arrays[f"bias{k}"]) for k in range(depth)]

    @property
    def observation_names(self) -> list[str]:
        """The entries that it observes, in their order."""
        return self.header.observation_names

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[NDArray[Any], None]:
        """Return the action for one observation or for rows of them, as Stable-Baselines3 does."""
        x: NDArray[Any] = np.asarray(observation, np.float32)
        arrays, header = self.arrays, self.header
        if x.shape[-1:] != arrays["mean"].shape:
            wanted = f"{len(arrays['mean'])} numbers"
            raise InputError(f"the policy observes {wanted}, not an array of shape {x.shape}")
        x, is_sac = (x - arrays["mean"]) / arrays["deviation"], header.algorithm == "sac"
        x = x.clip(-MOST_DEVIATIONS, MOST_DEVIATIONS)
        for k, (weight, bias) in enumerate(self._layers):
            x = (x if k == 0 else np.maximum(x, 0) if is_sac else np.tanh(x)) @ weight + bias
        if header.choices:
            parts = np.split(x, np.cumsum(header.choices)[:-1], axis=-1)
            x = np.stack([part.argmax(axis=-1) for part in parts], axis=-1)
        elif is_sac:
            x = arrays["low"] + 0.5 * (np.tanh(x) + 1) * (arrays["high"] - arrays["low"])
        else:
            x = x.clip(arrays["low"], arrays["high"])
        if "basis" in arrays:
            x = (x @ arrays["basis"]).clip(-1, 1)
        return x.reshape((*x.shape[:-1], *header.action_shape)), None

    def save(self, path: str | PathLike[str]) -> None:
        """Write it as a `.policy` file, which `load_policy` reads."""
        header = _with_paths(self.header, portable, Path(path).parent)
        write_arrays(Path(path), "policy", header, self.arrays)


def _with_paths(
    header: PolicyHeader, change: Callable[[str, Path], str], folder: Path
) -> PolicyHeader:
    def changed(names: Any) -> Any:
        if isinstance(names, list):
            return list(map(changed, names))
        return change(names, folder) if isinstance(names, str) else names

    named = {key: changed(x) for key, x in header.about.items() if key in ("scenario", "opponent")}
    return header.model_copy(update={"about": header.about | named})


def shipped_policies() -> dict[str, Path]:
    return {path.stem: path for path in sorted(SHIPPED_FOLDER.glob("*.policy"))}


def load_policy(policy: str | PathLike[str], folder: Path = Path()) -> Policy:
    """Load a policy file, relative to `folder`, or a shipped policy by name. No code is run."""
    path, shipped = folder / policy, shipped_policies()
    if not path.is_file():
        if policy not in shipped:
            hint = suggest(str(policy), shipped)
            raise InputError(f"{path} is neither a file nor a shipped policy{hint}")
        path = shipped[str(policy)]
    reading([path])
    header, arrays = read_arrays(path, "policy", PolicyHeader)
    try:
        loaded = Policy(_with_paths(header, located_from, path.parent), arrays)
        loaded.predict(arrays["mean"])
        if all(np.isfinite(x).all() for x in arrays.values()) and arrays["deviation"].all():
            return loaded
    except (KeyError, ValueError, TypeError):
        pass
    raise InputError(f"{path}: the policy's arrays are damaged")

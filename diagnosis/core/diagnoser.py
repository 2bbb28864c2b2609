"""The interface of every diagnoser: fit, predict probabilities, save and load."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...twin.core.archives import Allowance
from ...twin.core.atomic import replacing
from ...twin.core.errors import InputError, suggest
from ...twin.core.guard import reading
from ...twin.core.progress import Progress, quiet
from ...twin.scenario.fields import Section
from ...twin.scenario.portable import located_from, portable
from ...twin.scenario.settings import checked_settings
from ..data.spec import Floats32, Source, Spec, as_numbers
from ..methods import find
from .graph import Graph
from .metrics import best_temperature
from .model_file import LARGEST_BYTES, ModelHeader, Packed, allowance_for, pack, unpack
from .novelty import fit_novelty
from .places import least_share

if TYPE_CHECKING:
    from ..data.dataset import Dataset

Scores = NDArray[np.floating[Any]]

SHIPPED_FOLDER = Path(__file__).parents[1] / "models"
_DEEPEST_NESTING = 3
_DEFINED: dict[str, type["Diagnoser"]] = {}


class Diagnoser(ABC):
    """A classifier of the windows or rows that its `spec` describes, with calibrated confidence.

    A method sets `name` and `Settings`, and writes `learn`, `logits`, `state` and `restore`.
    """

    name: ClassVar[str]
    Settings: ClassVar[type[Section]] = Section
    unstated: ClassVar[Mapping[str, Any]] = {}  # settings of files from before those existed

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):  # so that a user's own method loads once its module is imported
            _DEFINED[cls.name] = cls

    def __init__(self, spec: Spec, /, **settings: Any) -> None:
        self.spec = spec
        self.settings: Any = checked_settings(self.Settings, settings, self.name)
        self.source: Source | None = None
        self.temperature = 1.0
        self.least_share: float | None = None  # of its kind, from which a place is named too
        self.novelty: dict[str, Any] = {}  # arrays by which the observer knows strange data

    @abstractmethod
    def learn(self, train: "Dataset", validation: "Dataset", seed: int, progress: Progress) -> None:
        """Fit the method. The data is checked already; `validation` may be empty."""

    @abstractmethod
    def logits(self, x: Floats32) -> Scores:
        """Return finite log-probabilities, up to a constant, over (row, class) for checked x."""

    @abstractmethod
    def state(self) -> dict[str, Any]:
        """Return what was learnt: arrays, JSON values, scikit-learn estimators or Diagnosers."""

    @abstractmethod
    def restore(self, state: Mapping[str, Any]) -> None:
        """Take back what `state` returned."""

    @property
    def knows_attacks(self) -> bool:
        """Whether it was trained on attacked data, and so may name a fault in stale samples."""
        return False

    def forged_proba(self, x: ArrayLike) -> Scores | None:
        """Return the probability that each row is forged, if the method judges that itself."""
        return None

    def predict_targets(self, x: ArrayLike) -> dict[str, Scores]:
        """Return further estimates, such as a fault's position, named as the dataset's columns."""
        return {}

    def as_module(self) -> Any:
        """Return a torch module that gives the same logits, for ONNX; None if there is none."""
        return None

    def as_graph(self) -> Graph:
        """Return the steps from checked x to the logits, as ONNX operators."""
        from .tracing import traced

        try:
            if (module := self.as_module()) is None:
                raise InputError("it has no `as_module`")
            return traced(module, self.spec.shape)
        except InputError as error:
            raise InputError(f"the method {self.name} cannot be exported: {error}") from None

    def graph_parts(self) -> dict[str, Any]:
        """Return the parts of a graph by which the stored model can run, if it has one."""
        return {}

    def restore_with(self, graph_parts: Mapping[str, Any], state: Mapping[str, Any]) -> None:
        """Take back what `graph_parts` and `state` returned."""
        self.restore(state)

    def embed(self, x: ArrayLike) -> Scores:
        """Return the vectors that the method tells classes apart by."""
        return self.logits(self.checked(x))

    def fit(
        self,
        train: "Dataset",
        validation: "Dataset | None" = None,
        seed: int = 0,
        progress: Progress | None = None,
    ) -> Self:
        """Learn from `train`; stop early and calibrate the confidence on `validation`."""
        validation = train[:0] if validation is None else validation
        for data in (train, validation):
            self.spec.check_fit(data.spec)
            self.checked(data.x)
        if not len(train):
            raise InputError("there are no rows to train on")
        self.source = train.source
        self.learn(train, validation, seed, progress or quiet)
        self.calibrate(train, validation)
        return self

    def calibrate(self, train: "Dataset", validation: "Dataset") -> None:
        """Fit what follows from the learnt model; call it again after further training."""
        if len(validation):
            logits = self.logits(validation.x).astype(float)
            self.temperature = best_temperature(logits, validation.y)
            proba = _softmax(logits / self.temperature)
        else:
            proba = np.zeros((0, len(self.spec.classes)))
        self.least_share = least_share(self.spec.classes, proba, validation.y)
        self.novelty = fit_novelty(train, validation)

    def predict_proba(self, x: ArrayLike) -> Scores:
        """Return each class's probability for (row, channel, sample) or (row, feature), in SI."""
        if not len(x := self.checked(x)):
            return np.zeros((0, len(self.spec.classes)))
        logits = self.logits(x).astype(float) / self.temperature
        if not np.isfinite(logits).all():
            raise InputError("the data lies too far outside what the model was trained on")
        return _softmax(logits)

    def predict(self, x: ArrayLike) -> NDArray[np.str_]:
        """Return the name of each row's likeliest class."""
        names: NDArray[np.str_] = np.array(self.spec.classes)[self.predict_proba(x).argmax(axis=1)]
        return names

    def checked(self, x: ArrayLike) -> Floats32:
        """Return x as `logits` takes it. A model of a table also takes the windows behind it."""
        spec = self.spec
        # A data frame's columns go by their names, in whatever order they stand.
        if spec.features and set(spec.features) <= set(getattr(x, "columns", ())):
            x = cast(Any, x)[list(spec.features)]
        x = as_numbers(x, np.float32)
        if spec.table and x.shape[1:] == (len(spec.channels), spec.window):
            x = spec.tabulated(x)
        if x.shape[1:] != spec.shape:
            raise InputError(
                f"the data has shape {x.shape}, but the model takes (rows, "
                f"{', '.join(map(str, spec.shape))}) of {', '.join(spec.columns):.200}"
            )
        if not np.isfinite(x).all():
            row, column = np.argwhere(~np.isfinite(x))[0, :2]
            raise InputError(f"row {row} of the data has no finite value of {spec.columns[column]}")
        return x

    def save(self, path: str | PathLike[str]) -> None:
        """Write a `.model` file, which `load_model` reads."""
        with replacing(Path(path)) as draft:
            draft.write_bytes(_packed(self, Path(path).parent))


def _softmax(logits: Scores) -> Scores:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    proba: Scores = odds / odds.sum(axis=1, keepdims=True)
    return proba


def method_named(name: str) -> type[Diagnoser]:
    return _DEFINED.get(name) or find("METHODS", name)


def train(
    data: "Dataset",
    method: str | None = None,
    seed: int = 0,
    progress: Progress | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Diagnoser:
    """Fit a method on a dataset's training split. By default it is the recipe's choice."""
    usual = "neural_network" if data.spec.channels else "random_forest"
    method = method or (data.source and data.source.method) or usual
    model, rows = method_named(method)(data.spec, **(settings or {})), data.split("train")
    if len(np.unique(rows.y)) == 1:
        raise InputError("the training rows hold one class; a classifier needs two or more")
    return model.fit(rows, data.split("validation"), seed, progress)


def shipped_models() -> dict[str, Path]:
    return {path.stem: path for path in sorted(SHIPPED_FOLDER.glob("*.model"))}


def load_model(model: str | PathLike[str], folder: Path = Path()) -> Diagnoser:
    """Load a model file, relative to `folder`, or a shipped model by name. No code is run."""
    path, shipped = folder / model, shipped_models()
    if model in shipped and not path.is_file():
        path = shipped[str(model)]
    if not path.exists():
        hint = suggest(str(model), shipped)
        raise InputError(f"{path} is neither a file nor a shipped model{hint}")
    reading([path])
    try:
        with path.open("rb") as file:
            content = file.read(LARGEST_BYTES)
        loaded = _unpacked(content, _DEEPEST_NESTING, allowance_for(content))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if loaded.source:
        loaded.source = loaded.source.with_path(partial(located_from, folder=path.parent))
    return loaded


def _packed(model: Diagnoser, beside: Path) -> bytes:
    header = ModelHeader(
        method=model.name,
        spec=model.spec,
        settings=model.settings.model_dump(mode="json"),
        source=model.source and model.source.with_path(partial(portable, folder=beside)),
        temperature=model.temperature,
        least_share=model.least_share,
    )
    folders = {"state": model.state(), "novelty": model.novelty, "graph": model.graph_parts()}
    parts = {
        f"{folder}/{name}": Packed(_packed(part, beside)) if isinstance(part, Diagnoser) else part
        for folder, items in folders.items()
        for name, part in items.items()
    }
    return pack(header, parts)


def _unpacked(content: bytes, depth: int, allowance: Allowance) -> Diagnoser:
    if not depth:
        raise InputError(f"holds models nested more than {_DEEPEST_NESTING} deep")
    header, parts = unpack(content, allowance)
    method = method_named(header.method)
    model = method(header.spec, **{**method.unstated, **header.settings})
    model.source, model.temperature = header.source, header.temperature
    model.least_share = header.least_share
    state, graph = dict[str, Any](), dict[str, Any]()
    for key, part in parts.items():
        folder, _, name = key.partition("/")
        value = _unpacked(part.content, depth - 1, allowance) if isinstance(part, Packed) else part
        {"state": state, "graph": graph}.get(folder, model.novelty)[name] = value
    try:
        model.restore_with(graph, state)
    except (
        ArithmeticError,
        AttributeError,
        LookupError,
        RuntimeError,
        TypeError,
        ValueError,
    ) as error:
        raise InputError(f"its parts do not fit {header.method}: {error!r:.200}") from None
    return model

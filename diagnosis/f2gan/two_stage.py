"""The two-stage diagnoser: is the data healthy, is it real, and then which switches are open."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field

from ...twin.core.arrays import Floats
from ...twin.core.errors import InputError
from ...twin.core.progress import Progress, within
from ...twin.scenario.fields import NonNegative, Positive, Section
from ..core.diagnoser import Diagnoser, Scores, method_named
from ..data.classes import HEALTHY, OTHER_FAULTS
from ..data.spec import Floats32, Spec
from .detectors import Adversarial, Detector, Isolation, Mahalanobis, Mixture, SupportVectors
from .settings import Dropout, GanSettings, Latent, Rows, Width
from .stage import DetectorStage

if TYPE_CHECKING:
    from ..data.dataset import Dataset

FORGED = "forged"
_GAN_SHARE = 0.7  # of the training time


class DetectorGame(GanSettings):
    """The GAN's settings, with the defaults that suit a detector of forged rows."""

    steps: int = Field(default=1000, ge=1)
    batch: Rows = 128
    latent: Latent = 64
    width: Width = 128
    generator_rate: Positive = 1.0
    mean: NonNegative = 500.0
    dropout: Dropout = 0.1


class TwoStageSettings(Section):
    """The choice of detector and classifier, and the shares of real rows that pass."""

    detector: Literal[
        "f2gan", "gan", "mixture", "mahalanobis", "isolation_forest", "one_class_svm"
    ] = "f2gan"
    classifier: Literal["tree", "knn", "svm", "neural_network"] = "neural_network"
    gate_passes: float = Field(default=0.995, ge=0.6, lt=1)  # the share of held-out healthy rows
    faults_pass: float | None = Field(default=0.99, ge=0.6, lt=1)  # null: the paper's D(x) > 0.5
    components: int = Field(default=8, ge=1, le=100)  # of the mixture, for each class
    gan: DetectorGame = DetectorGame()


class F2gan(Diagnoser):
    """A row that looks healthy must pass the gate, and one that looks faulty must pass stage 1.

    One that fails is forged, and every class gets the same probability.
    """

    name = "f2gan"
    Settings: ClassVar[type[TwoStageSettings]] = TwoStageSettings
    confirm = 3  # looks; a fault's first cycle may fit neither test, and spans two
    silence = "a short circuit or a sag, or a forged voltage that looks like one"

    def __init__(self, spec: Spec, /, **settings: Any) -> None:
        super().__init__(spec, **settings)
        if not spec.features:
            raise InputError(f"{self.name} needs a table of features, but the data is windows")
        self.stages = {"stage1": DetectorStage(_detector(self.settings))}
        if HEALTHY in spec.classes:
            self.stages["gate"] = DetectorStage(Mixture(self.settings.components))
        if set(OTHER_FAULTS) & set(spec.classes):
            self.stages["disturbances"] = DetectorStage(Mixture(2 * self.settings.components))
        names = {HEALTHY: "gate"} | dict.fromkeys(OTHER_FAULTS, "disturbances")
        self._stage_of = np.array(
            [list(self.stages).index(names.get(x, "stage1")) for x in spec.classes]
        )
        self._is_disturbance = np.isin(spec.classes, OTHER_FAULTS)
        self._last: tuple[bytes, Scores, Floats] | None = None

    def learn(self, train: "Dataset", validation: "Dataset", seed: int, progress: Progress) -> None:
        settings = self.settings
        train, validation = train[~train.is_attacked], validation[~validation.is_attacked]
        tests = {
            "stage1": (_settled_faults, settings.faults_pass, "faulty"),
            "gate": (_healthy, settings.gate_passes, HEALTHY),
            "disturbances": (_disturbed, settings.gate_passes, "disturbed"),
        }
        for name, stage in self.stages.items():
            chosen, passes, kind = tests[name]
            if len(own := chosen(train)) < 2:
                raise InputError(f"{self.name} needs two or more {kind} rows to train on")
            stage.learn(own, chosen(validation), passes, seed, within(progress, 0, _GAN_SHARE))
        self.classifier, self._last = method_named(settings.classifier)(self.spec), None
        self.classifier.learn(train, validation, seed, within(progress, _GAN_SHARE, 1))

    def _judge(self, x: Floats32) -> tuple[Scores, Floats]:
        """Return the classifier's logits, and each row's margin in the test they send it to."""
        # An observer asks for the classes and then for forgery, of the same rows.
        if (last := self._last) and last[0] == x.tobytes():
            return last[1], last[2]
        logits, margins = self.classifier.logits(x), np.empty(len(x))
        routes = self._stage_of[logits.argmax(axis=1)]
        for k, stage in enumerate(self.stages.values()):
            if (own := routes == k).any():
                margins[own] = stage.margin(x[own])
        self._last = x.tobytes(), logits, margins
        return logits, margins

    def logits(self, x: Floats32) -> Scores:
        logits, margins = self._judge(x)
        return np.where(margins[:, None] > 0, logits, 0)

    def forged_proba(self, x: ArrayLike) -> Scores:
        return np.asarray((1 - np.tanh(self._judge(self.checked(x))[1] / 2)) / 2)

    def are_blind(self, x: Floats32, sure: Scores, lanes: Any, counts: Any) -> NDArray[np.bool_]:
        """One sensor's features cannot tell a disturbance from a forgery, so none is named live."""
        return np.asarray(sure[:, self._is_disturbance].sum(axis=1) > 0.5)

    def predict(self, x: ArrayLike) -> NDArray[np.str_]:
        """Return each row's class, or `forged`."""
        return np.where(self.forged_proba(x) < 0.5, super().predict(x), FORGED)

    def embed(self, x: ArrayLike) -> Scores:
        return self.classifier.embed(x)

    def as_module(self) -> Any:
        from .exporting import staged_module

        stages = list(self.stages.values())
        return staged_module(self.classifier.as_module(), stages, self._stage_of)

    def state(self) -> dict[str, Any]:
        return {"classifier": self.classifier} | {
            f"{name}:{key}": part
            for name, stage in self.stages.items()
            for key, part in stage.state().items()
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        self.classifier = state["classifier"]
        for name, stage in self.stages.items():
            own = {key.partition(":")[2]: x for key, x in state.items() if key.startswith(name)}
            stage.restore(own)


class GatedMixture(F2gan):
    """The same stages, with a Gaussian mixture for each fault in the GAN's place."""

    name = "gated_mixture"

    class Settings(TwoStageSettings):
        """What `--set` can change in this method."""

        detector: Literal["mixture"] = "mixture"
        faults_pass: float | None = Field(default=0.997, ge=0.6, lt=1)


def _healthy(data: "Dataset") -> "Dataset":
    return data[data.labels == HEALTHY]


def _disturbed(data: "Dataset") -> "Dataset":
    return data[np.isin(data.labels, OTHER_FAULTS)]


def _settled_faults(data: "Dataset") -> "Dataset":
    """A fault that has just begun is too like a healthy plant to show stage 1 what is real."""
    faults, spec = data[~np.isin(data.labels, (HEALTHY, *OTHER_FAULTS))], data.spec
    if "onset" not in faults.rows:
        return faults
    return faults[~np.asarray(faults.rows["onset"] > spec.window - 1 - spec.samples_per_cycle)]


def _detector(settings: TwoStageSettings) -> Detector:
    match settings.detector:
        case "f2gan":
            return Adversarial(settings.gan)
        case "gan":
            return Adversarial(settings.gan.without_feedback())
        case "mixture":
            return Mixture(settings.components)
        case "mahalanobis":
            return Mahalanobis()
        case "isolation_forest":
            return Isolation()
        case "one_class_svm":
            return SupportVectors()

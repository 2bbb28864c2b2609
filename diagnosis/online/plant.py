"""Whether a model fits the plant that it is to observe."""

import json
import math
from pathlib import Path

from ...twin.components.scenario import Scenario
from ...twin.core.errors import InputError
from ...twin.core.file_kinds import RECORDING
from ...twin.network.network import Network
from ..core.diagnoser import Diagnoser
from ..data.channels import sensor_of
from ..data.classes import parse_class
from .observer import Observer
from .sliding_window import SlidingWindow

_SAME_RATING = 0.05
_LEAST_PROBING_HZ = 500
_OF_UNITS = ("open_switch", "dc_short", "disconnect", "trip")


def check_places(observer: Observer, scenario: Scenario, network: Network) -> None:
    """Refuse a model of another plant, which would name an inverter or a line that is not there."""
    if not (isinstance(model := observer.model, Diagnoser) and model.source):
        return
    known = dict.fromkeys(_OF_UNITS, frozenset(unit.name for unit in scenario.units))
    rows = list(network.rows("bus", "line"))
    numbered = (f"{row.element.kind} {row.element.key}" for row in rows)
    known["short_circuit"] = frozenset([*numbered, *(str(row.get("name")) for row in rows)])
    faults = (x for x in map(parse_class, model.spec.classes) if x.kind in known)
    _refuse_lacking(
        observer, [x for fault in faults for x in fault.places if x not in known[fault.kind]]
    )


def check_recorded_plant(observer: Observer, path: Path) -> None:
    """Of all files, only gridtwin's own Parquet says which inverters its plant has."""
    model = observer.model
    if not (isinstance(model, Diagnoser) and model.source and RECORDING.is_own(path)):
        return
    from pyarrow import parquet

    scenario = json.loads(parquet.read_metadata(path).metadata[b"gridtwin"]).get("scenario", {})
    names = [unit.get("name") for unit in scenario.get("inverters", [])]
    faults = (x for x in map(parse_class, model.spec.classes) if x.switches)
    _refuse_lacking(observer, [x for fault in faults for x in fault.places if x not in names])


def _refuse_lacking(observer: Observer, lacking: list[str]) -> None:
    if lacking:
        raise InputError(
            f"{observer.name} was trained on another plant: it names faults in "
            f"{', '.join(dict.fromkeys(lacking)):.100}, which this one lacks. `gridtwin dataset` "
            "and `gridtwin train` make a model of this one"
        )


def check_probing(window: SlidingWindow, scenario: Scenario) -> None:
    if not window.observer.settings.probe:
        return
    if scenario.agents:
        raise InputError(f"{window.name} cannot probe in a scenario with agents")
    sensors = [scenario.sensors[row] for row in window.sensor_rows]
    rates = [scenario.rate_of(x) for x in sensors if "ia_a" in scenario.channels_of(x)]
    if min(rates, default=0) < _LEAST_PROBING_HZ:
        needs = f"a sensor of three currents, with a rate_hz of {_LEAST_PROBING_HZ} or more"
        raise InputError(f"{window.name} cannot probe without {needs}")


def has_other_ratings(observer: Observer, scenario: Scenario) -> bool:
    """A model that tells inverters apart from afar does so by their sizes."""
    model = observer.model
    trained = model.spec.ratings_va if isinstance(model, Diagnoser) else {}
    read = {sensor_of(name) or observer.trained_sensor for name in observer.channels}
    metered = {sensor.inverter for sensor in scenario.sensors if sensor.name in read}
    return any(
        not math.isclose(unit.rating_va, trained[unit.name], rel_tol=_SAME_RATING)
        for unit in scenario.inverters
        if unit.name in trained and unit.name not in metered
    )

"""One scenario with every random value drawn: the base, with each built-in component's keys."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from ..core.errors import Place, ScenarioError, at_place, suggest
from ..core.signals import COLUMNS
from ..io.readings.names import READINGS, reading_of
from ..scenario.distributions import draw, mark_distributions
from ..scenario.fields import EmptyIfBlank, described
from ..scenario.kinds import KindFrom, checked_kind
from ..scenario.trees import Origin, plain
from ..scenario.units import SECTIONS
from .base.actions import ATTACKS, EVENTS, Action, Attack, Event, check_event_type
from .fmu.settings import WithFmus
from .generator.settings import WithGenerators
from .microgrid_controller.settings import WithController
from .motor.settings import WithMotors
from .profiles.settings import WithProfiles
from .rectifier.settings import WithRectifiers
from .relay.settings import WithRelays
from .saturation.settings import WithTransformers

_LOWEST_NOMINAL_HZ = 50  # the network is not yet known, so the meter checks again

_IN_CODE = Origin("the action", Path())


class Scenario(
    WithController,
    WithFmus,
    WithRelays,
    WithProfiles,
    WithMotors,
    WithTransformers,
    WithGenerators,
    WithRectifiers,
):
    """A network, what is added to it, and what happens to it."""

    events: Annotated[list[Annotated[Event, KindFrom(EVENTS)]], EmptyIfBlank] = described(
        "What happens to the plant.", []
    )
    attacks: Annotated[list[Annotated[Attack, KindFrom(ATTACKS)]], EmptyIfBlank] = described(
        "What happens to the data.", []
    )

    def check(self) -> None:
        super().check()
        for key, actions in (("events", self.events), ("attacks", self.attacks)):
            for row, action in enumerate(actions):
                self.check_within_run(action.at_s, (key, row, "at_s"))
                self.check_action(action, (key, row))
        for row, observer in enumerate(self.observers):
            if observer.sensor:
                self.sensor_row(observer.sensor, ("observers", row, "sensor"))
        for row, expected in enumerate(self.expect):
            if expected.verdict and not self.observers:
                raise ScenarioError(("expect", row, "verdict"), "needs an entry under observers")
            if expected.least_damping_pu is not None and self.fmus:
                raise ScenarioError(("expect", row), "needs modes, which an FMU does not show")
            if expected.signal:
                check = self.signal_position if expected.matches else self.check_signal
                check(expected.signal, ("expect", row, "signal"))
            if expected.matches and not expected.matches.endswith(".parquet"):
                raise ScenarioError(("expect", row, "matches"), "should name a .parquet file")
            check_event_type(expected.event, ("expect", row, "event"))
            self.check_within_run(expected.from_s, ("expect", row, "from_s"))

    def check_signal(self, signal: str, place: Place = ()) -> None:
        """Check the name of a sensor's channel, or of a reading of its waveforms."""
        sensor, _, name = signal.partition(".")
        if reading := reading_of(signal):
            least_hz = reading.least_samples_a_cycle * _LOWEST_NOMINAL_HZ
            self.check_input(f"{sensor}.{reading.waves[0]}", least_hz, place)
        elif name.count("_") > 1 and name not in COLUMNS:
            cause = f"{name!r} is no channel or reading{suggest(name, READINGS)}"
            raise ScenarioError(place, cause)
        else:
            self.signal_position(signal, place)

    def check_action(self, action: Action, place: Place) -> None:
        if isinstance(action, Attack):
            check_event_type(action.after, (*place, "after"))
        with at_place(*place):
            action.check(self)
        if action.end_s is not None and action.end_s - action.at_s < 0.999 * self.solver_step_s:
            raise ScenarioError(place, f"lasts less than one step ({self.solver_step_s:g} s)")


def validate_action(action: Mapping[str, Any], seed: int, stream: str) -> Event | Attack:
    """Draw and check an event or attack that is given in code."""
    tree, _ = plain(action, _IN_CODE)
    checked: Event | Attack = checked_kind(
        draw(mark_distributions(tree, stream=stream), seed), EVENTS, ATTACKS
    )
    return checked


def kinds_in(scenario: Scenario) -> list[type]:
    """Return the class of every plug-in device, law, DC device, event and attack that it uses."""
    settings = (*scenario.dc_devices, *scenario.events, *scenario.attacks)
    laws = (unit.law for unit in scenario.inverters)
    return [*map(SECTIONS.find, sorted(scenario.sections)), *laws, *map(type, settings)]

"""Following profiles and recorded voltages during a run."""

from collections.abc import Hashable
from typing import NamedTuple

from ...network.consumers import set_peak
from ...simd.memory import Memory
from ..base.assembly import Build
from ..base.component import Component, register_component
from ..base.run import Run
from ..grid_source import GridSources, GridState
from ..inverter.dc.state import DcDeviceState
from ..inverter.dc_sides import DcSides
from ..loads.component import Loads
from ..loads.following import GridFollowingSource
from .settings import WithProfiles


class Corner(NamedTuple):
    """A point of a profile or a recorded voltage, from which the kernel ramps to the next."""

    profile: int
    point: int

    def recur(self, run: Run) -> "tuple[int, Corner] | None":
        model, (t_s, values, peak, grid) = run.model, run.instance.curves[self.profile]
        value, slope, following = values[self.point], 0.0, None
        if self.point + 1 < len(t_s):
            following = max(round(t_s[self.point + 1] / model.step_s), run.step + 1)
        if grid:
            row = model.part(GridSources).elements.index(grid)
            run.put({GridState.cosine: value[0], GridState.sine: value[1]}, row)
        else:
            if following:
                slope = (values[self.point + 1] - value) / ((following - run.step) * model.step_s)
            model.part(Profiles).follow(run, self.profile, value, slope, peak or 1.0)
        return None if following is None else (following, self._replace(point=self.point + 1))


@register_component
class Profiles(Component):
    """Powers and irradiances that run in straight lines between the rows of a file.

    A consumer that follows a profile is a grid-following source, sized for the profile's peak.
    """

    name, needs = "profiles", (Loads, DcSides, GridSources)

    @classmethod
    def structure(cls, scenario: WithProfiles) -> Hashable:
        return tuple((profile.target, profile.device) for profile in scenario.profiles)

    def __init__(self, build: Build) -> None:
        loads, circuit = build.model.part(Loads), build.circuit
        self._followers: dict[int, int] = {}  # each profile's row, like the next
        self._arrays: dict[int, int] = {}
        for k, profile in enumerate(build.first.scenario.profiles):
            if not profile.target:
                self._arrays[k] = build.model.part(DcSides).units[profile.device]
                continue
            element = build.first.network.find(*profile.target).element
            row = [consumer.element for consumer in circuit.consumers].index(element)
            self._followers[k], circuit.consumers[row].is_on = loads.follower_rows[row], True
            for lane, curve in enumerate(instance.curves[k] for instance in build.instances):
                set_peak(loads.terms[lane, row], curve.peak, element.kind, loads.limbs.shares[row])
                loads.scale[lane, row] = curve.values[0] / (curve.peak or 1)

    def load(self, build: Build, memory: Memory) -> None:
        for k, row in self._arrays.items():
            values = [[instance.curves[k].values[0]] for instance in build.instances]
            memory.fill({DcDeviceState.irradiance_w_m2: values}, [row])

    def begin(self, run: Run) -> None:
        for k in range(len(run.instance.curves)):
            run.enter(0, Corner(k, 0))

    def follow(self, run: Run, profile: int, value: float, slope: float, peak: float) -> None:
        if profile in self._arrays:
            sun = {DcDeviceState.irradiance_w_m2: value, DcDeviceState.irradiance_slope: slope}
            run.put(sun, self._arrays[profile])
        else:
            own = GridFollowingSource
            run.put(
                {own.scale: value / peak, own.scale_slope: slope / peak}, self._followers[profile]
            )

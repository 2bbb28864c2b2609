"""The names of readings, such as `va_rms_v`, and the waveforms that each one needs."""

from typing import NamedTuple

from ...core.signals import CURRENTS, VOLTAGES

HIGHEST_ORDER = 50
LEAST_SAMPLES_A_CYCLE = 7
PHASES = {"v": VOLTAGES, "i": CURRENTS}
LINES = {"vab_v": ("va_v", "vb_v"), "vbc_v": ("vb_v", "vc_v"), "vca_v": ("vc_v", "va_v")}
SEQUENCES = ("zero", "positive", "negative")
ROCOF, ROCOF_WINDOW_S = "rocof_hz_per_s", 0.1


class Reading(NamedTuple):
    """What a name asks for."""

    kind: str
    of: str  # a waveform such as `va_v`, or `v` or `i` for all three phases
    order: int = 1

    @property
    def waves(self) -> tuple[str, ...]:
        """The phase waveforms that it is worked out from."""
        return PHASES.get(self.of) or LINES.get(self.of) or (self.of,)

    @property
    def least_samples_a_cycle(self) -> int:
        return max(2 * self.order + 1, LEAST_SAMPLES_A_CYCLE)


def _readings() -> dict[str, Reading]:
    found = {ROCOF: Reading("rocof", "v")}
    for quantity, unit in (("v", "v"), ("i", "a")):
        found |= {f"{quantity}_{kind}_{unit}": Reading(kind, quantity) for kind in SEQUENCES}
        found[f"{quantity}_unbalance_pu"] = Reading("unbalance", quantity)
    for wave in (*PHASES["v"], *LINES, *PHASES["i"]):
        stem, unit = wave.split("_")
        found[f"{stem}_rms_{unit}"] = Reading("rms", wave)
        found[f"{stem}_angle_deg"] = Reading("angle", wave)
        found[f"{stem}_thd_pu"] = Reading("thd", wave)
        for order in range(HIGHEST_ORDER + 1):
            found[f"{stem}_h{order}_{unit}"] = Reading("harmonic", wave, order)
    return found


READINGS = _readings()


def reading_of(signal: str) -> Reading | None:
    """Return what a name such as `pcc.va_rms_v` asks for, unless it is no reading's."""
    return READINGS.get(signal.partition(".")[2])

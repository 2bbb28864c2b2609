"""The channels that a sensor gives, and where they lie on the tape that records them."""

from collections.abc import Sequence

from .arrays import Floats
from .errors import InputError

VOLTAGES, CURRENTS = ("va_v", "vb_v", "vc_v"), ("ia_a", "ib_a", "ic_a")
PHASE_WAVES = (*VOLTAGES, *CURRENTS)
CHANNELS = (*PHASE_WAVES, "v_v", "p_w", "q_var", "f_hz")
VOLTAGE_CHANNELS = (*VOLTAGES, "v_v", "f_hz")
DC_CHANNELS = ("vdc_v", "idc_a", "p_w")
# Where each lies in a row of the tape. A component's own signals use the same columns.
COLUMNS: dict[str, int] = {name: k for k, name in enumerate(CHANNELS)}
COLUMNS |= {"vdc_v": 0, "soc_pu": 1, "idc_a": 3}
PROBED_COLUMNS = (0, 1, 2, 7, 4, 5)  # that can hold such a signal
CHANNEL_COUNT = 10
TRUTH, RECEIVED = 0, 1
ON_STEP = 1e-6  # a time this close to a step, in steps, is on it
Tape = Floats  # over (lane, TRUTH or RECEIVED, row, column)


def add_channels(names: Sequence[str]) -> None:
    """Give each of a component's own signals a column that the others do not have."""
    for name in names:
        taken = {COLUMNS[other] for other in names if other in COLUMNS and other != name}
        free = [column for column in PROBED_COLUMNS if column not in {*taken, COLUMNS["p_w"]}]
        if name not in COLUMNS and free:
            COLUMNS[name] = free[0]
        elif COLUMNS.get(name) not in set(PROBED_COLUMNS) - taken:
            raise InputError(f"the signal {name!r} needs another name, or is one too many")

"""The channels that a sensor gives, and where they lie on the tape that records them."""

from typing import Literal, get_args

from .arrays import Floats

Channel = Literal[
    "va_v", "vb_v", "vc_v", "ia_a", "ib_a", "ic_a", "v_v", "p_w", "q_var", "f_hz",
    "vdc_v", "soc_pu", "idc_a",
]  # fmt: skip
CHANNELS: tuple[Channel, ...] = get_args(Channel)[:10]
VOLTAGE_CHANNELS: tuple[Channel, ...] = ("va_v", "vb_v", "vc_v", "v_v", "f_hz")
DC_CHANNELS: tuple[Channel, ...] = ("vdc_v", "idc_a", "p_w")
# Where each lies in a row of the tape. A sensor on a DC side uses the same columns.
COLUMNS: dict[str, int] = {name: k for k, name in enumerate(CHANNELS)}
COLUMNS |= {"vdc_v": 0, "soc_pu": 1, "idc_a": 3}
CHANNEL_COUNT = 10
TRUTH, RECEIVED = 0, 1
ON_STEP = 1e-6  # a time this close to a step, in steps, is on it
Tape = Floats  # over (lane, TRUTH or RECEIVED, row, column)

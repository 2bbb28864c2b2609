"""Channel names, such as `pcc.va_v`: a quantity, after the name of its sensor if it has one."""

VOLTAGES, CURRENTS = ("va_v", "vb_v", "vc_v"), ("ia_a", "ib_a", "ic_a")
PHASE_WAVES = VOLTAGES + CURRENTS


def sensor_of(channel: str) -> str:
    return channel.rpartition(".")[0]


def quantity_of(channel: str) -> str:
    return channel.rpartition(".")[2]

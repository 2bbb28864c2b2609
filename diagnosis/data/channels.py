"""Channel names, such as `pcc.va_v`: a quantity, after the name of its sensor if it has one."""


def sensor_of(channel: str) -> str:
    return channel.rpartition(".")[0]


def quantity_of(channel: str) -> str:
    return channel.rpartition(".")[2]

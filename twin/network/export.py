"""A `Network` as a pandapowerNet again."""

import warnings
from typing import Any

from ..core.errors import InputError
from .network import Network


def as_pandapower(network: Network) -> Any:
    import pandapower as pp
    import pandas as pd

    if network.has_phase_data:
        raise InputError(f"{network.label} is a per-phase network, which pandapower cannot solve")
    for name, _ in network.single_phase_units:
        raise InputError(f"{name} is a single-phase inverter, which pandapower cannot solve")
    net = pp.create_empty_network(network.label, network.f_hz, add_stdtypes=False)
    for kind, rows in network.tables.items():
        table = pd.DataFrame([row.values for row in rows.values()], index=list(rows))
        empty = net.get(kind, table)
        for column in empty.columns.intersection(table.columns):
            if empty[column].dtype == float or table[column].notna().all():
                table[column] = table[column].astype(empty[column].dtype)
        net[kind] = table
    net.user_pf_options = network.options.model_dump(exclude_defaults=True)
    if network.format_version:
        net.version = net.format_version = network.format_version
        with warnings.catch_warnings(action="ignore"):
            pp.convert_format(net)
    return net

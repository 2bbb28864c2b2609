"""A `Network` as a pandapowerNet again."""

import warnings
from typing import Any

from ..core.errors import InputError
from .network import Network


def as_pandapower(network: Network) -> Any:
    """Return a net for pandapower to solve."""
    if network.has_phase_data:
        raise InputError(f"{network.label} is a per-phase network, which pandapower cannot solve")
    for name, _ in network.single_phase_units:
        raise InputError(f"{name} is a single-phase inverter, which pandapower cannot solve")
    return as_tables(network)


def as_tables(network: Network) -> Any:
    """Return a net to save, whose further columns hold any data by phase."""
    import pandapower as pp
    import pandas as pd

    net = pp.create_empty_network(network.label, network.f_hz, add_stdtypes=False)
    for kind, rows in network.tables.items():
        table = pd.DataFrame([row.values for row in rows.values()], index=list(rows))
        empty = net.get(kind, table)
        for column in empty.columns.intersection(table.columns):
            dtype = empty[column].dtype
            if dtype.kind == "f" or table[column].notna().all():
                # A feeder's unnumbered buses have keys beyond 32 bits.
                is_wide = network.has_phase_data and dtype.kind == "u"
                table[column] = table[column].astype(int if is_wide else dtype)
        net[kind] = table
    net.user_pf_options = network.options.model_dump(exclude_defaults=True)
    if network.format_version:
        net.version = net.format_version = network.format_version
        with warnings.catch_warnings(action="ignore"):
            pp.convert_format(net)
    return net

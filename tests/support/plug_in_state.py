"""Undoing what a test's plug-ins have registered."""

from contextlib import contextmanager
from unittest.mock import patch

from gridtwin.twin.components.base.actions import ATTACKS, EVENTS
from gridtwin.twin.components.base.component import COMPONENTS
from gridtwin.twin.components.inverter.controls.law import LAWS
from gridtwin.twin.components.inverter.dc.device import DC_DEVICES
from gridtwin.twin.core import code, registry, signals
from gridtwin.twin.scenario.set_points import PLUG_IN_SET_POINTS
from gridtwin.twin.scenario.units import SECTIONS


@contextmanager
def forgetting_plug_ins():
    registries = ATTACKS, EVENTS, COMPONENTS, LAWS, DC_DEVICES, SECTIONS
    tables = [registry._registrations, code._sources, signals.COLUMNS, PLUG_IN_SET_POINTS]
    for one in registries:
        one.built_in()
    patches = [patch.dict(table) for table in (*tables, *(one._kinds for one in registries))]
    for one in patches:
        one.start()
    try:
        yield
    finally:
        for one in patches:
            one.stop()

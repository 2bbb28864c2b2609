"""What DC buses and their devices keep in the solver's memory."""

from ....simd.layout import Struct, Table
from ....simd.values import Real, Triple
from ..state import InverterTables

CONVERTER_TIME_S = 1e-3


class DcBusState(Struct):
    """One DC bus, with its capacitor."""

    inverter: int
    first_device: int
    end_device: int
    pulsates: int  # its bridge has one phase, and gives `mean_w`
    v: Real
    nominal_v: Real
    farad: Real
    g_short: Real
    p_w: Real  # into the bridge
    mean_w: Real
    loss_w: Real  # between the DC bus and the AC bus
    filter_ohm: Real
    i_squared: Real


class DcDeviceState(Struct):
    """One source or store behind its converter. Its own quantities are in pu of its rating."""

    is_pv: int
    reservoir: int  # the device that holds its level: itself, or a tank
    end_of_tier: int  # for the first of the devices that share a time scale, else 0
    is_quadratic: int  # whether charge is the square of its level
    level: Real
    charge: Real
    p_w: Real  # into the bus
    rating_w: Real
    per_watt: Real
    loss: Real
    is_connected: Real
    is_manual: Real
    manual_w: Real
    # Limits and the split.
    can_give: Real
    can_take: Real
    lowest: Real
    highest: Real
    reach_w: Real  # how far a command may lead its power, which limits its ramp
    low_w: Real
    high_w: Real
    share: Real
    plan_rate: Real
    plan_w: Real
    command_w: Real
    target: Real
    restoring_w: Real
    # A store.
    emf_empty: Real
    emf_curve: Triple
    r: Real
    r_rc: Real
    rc_rate: Real
    v_rc: Real
    drain: Real  # of its level a second, at 1 pu of current
    leak: Real
    # PV.
    irradiance_w_m2: Real
    irradiance_slope: Real
    temperature_c: Real


class DcTables(InverterTables):
    """The solver's state, with the DC sides."""

    dc_buses: Table[DcBusState]
    dc_devices: Table[DcDeviceState]

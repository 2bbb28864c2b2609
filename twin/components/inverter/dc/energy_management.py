"""One step of a DC bus: each device's limits, the split of power among them, and their charge.

A store is an EMF, which depends on its level, behind a resistance and an RC branch. Its own
quantities are in pu of its rating. docs/models/storage.md gives the equations.
"""

from ....simd.values import (
    Real,
    clip,
    kernel,
    larger,
    parts,
    rare_kernel,
    seldom,
    smaller,
    sqrt,
    total,
    where,
    zero_like,
)
from ..bridge import at_bridge
from .pv import track_pv
from .state import CONVERTER_TIME_S, DcBusState, DcDeviceState, DcTables

_BUS_BANDWIDTH = 250.0  # rad/s
_TAPER = 0.05  # of its level, over which a store's limit closes
_CURRENT_MARGIN = 1.25  # a converter gives full power down to 80% of either voltage
_YIELD_PU = 1.0  # of the inverter's power, for each pu that its DC bus strays
_LOSS_TIME_S = 0.02
_TRACKER_RATE = 5.0  # pu of array voltage a second, for each pu of dP/dV
_LOWEST_PU = 0.005
_SETTLING_PASSES = 400


@kernel
def _emf(device: DcDeviceState, level: Real) -> Real:
    linear, square, cube = parts(device.emf_curve)
    return device.emf_empty + level * (linear + level * (square + level * cube))


@kernel
def _find_limits(state: DcTables, device: DcDeviceState, sag: Real, is_settling: bool) -> None:
    if device.is_pv:
        power = track_pv(device, 0.01 if is_settling else state.step_s * _TRACKER_RATE)
        giving = smaller(2.0 * power / (1.0 + sqrt(1.0 + 4.0 * device.loss * power)), sag)
        taking = zero_like(giving)
    else:
        level = state.dc_devices[device.reservoir].level
        most = smaller(_CURRENT_MARGIN * _emf(device, level), sag)
        giving = most * device.can_give * clip((level - device.lowest) * (1 / _TAPER), 0.0, 1.0)
        taking = most * device.can_take * clip((device.highest - level) * (1 / _TAPER), 0.0, 1.0)
    high = giving * device.rating_w * device.is_connected
    low = -taking * device.rating_w * device.is_connected
    if not is_settling:
        low, high = (
            clip(device.p_w - device.reach_w, low, high),
            clip(device.p_w + device.reach_w, low, high),
        )
    manual = clip(device.manual_w, low, high)
    device.low_w = where(device.is_manual > 0.0, manual, low)
    device.high_w = where(device.is_manual > 0.0, manual, high)


@kernel
def _split(state: DcTables, bus: DcBusState, demand: Real, is_settling: bool) -> None:
    """Devices stand from slow to fast, PV first. Each follows what the slower ones leave."""
    devices = state.dc_devices
    restoring = zero_like(demand)
    for k in range(bus.first_device, bus.end_device):
        restoring += devices[k].restoring_w * (devices[k].level - devices[k].target)
    left = for_tier = demand
    for k in range(bus.first_device, bus.end_device):
        device = devices[k]
        if device.end_of_tier:
            for j in range(k, device.end_of_tier):  # only the faster stores' needs are passed on
                restoring -= devices[j].restoring_w * (devices[j].level - devices[j].target)
            for_tier = left - restoring
        wanted = device.high_w if device.is_pv else device.share * for_tier
        device.plan_w += larger(device.plan_rate, 1.0 if is_settling else 0.0) * (
            wanted - device.plan_w
        )
        device.command_w = clip(device.plan_w, device.low_w, device.high_w)
        left -= device.command_w
    # What no plan covers goes to the fastest that has room, and last to curtailing PV.
    for k in range(bus.end_device - 1, bus.first_device - 1, -1):
        device = devices[k]
        command = clip(device.command_w + left, device.low_w, device.high_w)
        left -= command - device.command_w
        device.command_w = command


@kernel
def _convert(state: DcTables, device: DcDeviceState, is_settling: bool) -> None:
    dt = 0.0 if is_settling else state.step_s
    device.p_w += (1.0 if is_settling else dt / CONVERTER_TIME_S) * (device.command_w - device.p_w)
    device.p_w *= device.is_connected
    if device.is_pv:
        device.irradiance_w_m2 += dt * device.irradiance_slope
        return
    reservoir = state.dc_devices[device.reservoir]
    power = device.p_w * device.per_watt
    power += device.loss * power * power
    emf = larger(_emf(device, reservoir.level) - device.v_rc, _LOWEST_PU)
    i = 2.0 * power / (emf + sqrt(larger(emf * emf - 4.0 * device.r * power, 0.0)))
    device.v_rc += larger(device.rc_rate, 0.5 if is_settling else 0.0) * (
        device.r_rc * i - device.v_rc
    )
    reservoir.level -= dt * (device.drain * i + device.leak * reservoir.level)
    device.charge = device.level * device.level if device.is_quadratic else device.level


@kernel
def drive_dc_bus(state: DcTables, bus: DcBusState, is_settling: bool) -> None:
    unit, dt = state.inverters[bus.inverter], state.step_s
    v, i = at_bridge(state, unit)
    i_squared = total(i * i)
    # What the bridge passed on over the last step: to the network, and into its inductor.
    bus.p_w = total(v * i) + bus.filter_ohm * i_squared
    if not is_settling:
        bus.p_w += 0.5 * unit.l_per_step_ohm * (i_squared - bus.i_squared)
    if seldom(bus.pulsates > 0):
        bus.p_w = bus.mean_w
    bus.i_squared = i_squared
    bus.loss_w += (1.0 if is_settling else dt / _LOSS_TIME_S) * (
        bus.p_w - parts(unit.power_pu)[0] / unit.per_va - bus.loss_w
    )

    v_pu = bus.v / bus.nominal_v
    sag, stray = smaller(_CURRENT_MARGIN * v_pu, 1.0), v_pu - 1.0
    high = low = -bus.loss_w
    for k in range(bus.first_device, bus.end_device):
        device = state.dc_devices[k]
        _find_limits(state, device, sag, is_settling)
        high, low = high + device.high_w, low + device.low_w
    unit.p_ceiling = high * unit.per_va + _YIELD_PU * stray
    unit.p_floor = low * unit.per_va + _YIELD_PU * stray

    stiffness = _BUS_BANDWIDTH * bus.farad * bus.nominal_v * bus.nominal_v
    _split(state, bus, bus.p_w - stiffness * stray, is_settling)
    surplus = -bus.p_w
    for k in range(bus.first_device, bus.end_device):
        _convert(state, state.dc_devices[k], is_settling)
        surplus += state.dc_devices[k].p_w
    if not is_settling:
        # In energy, to keep the balance exact; implicit in the short, which may be bolted.
        squared = (bus.v * bus.v + 2.0 * dt * surplus / bus.farad) / (
            1.0 + 2.0 * dt * bus.g_short / bus.farad
        )
        bus.v = sqrt(larger(squared, _LOWEST_PU**2 * bus.nominal_v * bus.nominal_v))
        unit.half_dc_v = 0.5 * bus.v


@rare_kernel
def settle_dc_buses(state: DcTables) -> None:
    """Bring trackers, plans and RC branches to rest, without letting time pass."""
    for bus in state.dc_buses:
        for _ in range(_SETTLING_PASSES):
            drive_dc_bus(state, bus, True)


@kernel
def drive_dc_buses(state: DcTables) -> None:
    for bus in state.dc_buses:
        drive_dc_bus(state, bus, False)

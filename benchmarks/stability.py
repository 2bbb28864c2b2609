"""The errors and the speed of `modes` and `scan`. Name IEEE123Master.dss to time that as well."""

import sys
import time

import feeder
import pandapower as pp
import support_path  # noqa: F401
from ring_downs import CONTROLS, errors_against_ring_down, grows, plant, weak_grid

import gridtwin


def seconds(work):
    work()
    started = time.process_time()
    work()
    return time.process_time() - started


def unbalanced_feeder():
    net = feeder.network(120)
    net.load["in_service"] = False
    for bus in range(1, 120):
        phase = "abc"[bus % 3]
        pp.create_asymmetric_load(net, bus, **{f"p_{phase}_mw": 4e-3, f"q_{phase}_mvar": 1e-3})
    return with_inverters(net, range(119, 50, -7), 60e3)


def with_inverters(network, buses, rating_va):
    units = [
        {"name": f"inv{k}", "bus": bus, "rating_va": rating_va, "p_w": rating_va / 4}
        | {"control": ("vsg", "grid_following")[k % 2]}
        for k, bus in enumerate(buses)
    ]
    return {"network": network, "inverters": units}


def ring_downs():
    print("control         plant                 ring-down             frequency   decay")
    for control in CONTROLS:
        for name, keys in {
            "connected": {},
            "islanded": {"is_islanded": True},
            "unbalanced island": {"is_islanded": True, "is_unbalanced": True, "f_hz": 60},
        }.items():
            s, in_frequency, in_decay = errors_against_ring_down(plant(control, **keys), from_s=2)
            print(f"{control:15} {name:21} {s:20.3f} {in_frequency:9.3%} {in_decay:9.3%}")


def limit():
    (found,) = gridtwin.root_locus(weak_grid(1e6), "grids.0.s_sc_va", [130e3, 400e3]).limits
    weak, strong = 0.9 * found.value, 1.1 * found.value
    for _ in range(10):
        middle = (weak + strong) / 2
        weak, strong = (middle, strong) if grows(weak_grid(middle)) else (weak, middle)
    by_nyquist = strong / gridtwin.nyquist(weak_grid(strong), "inv").gain_margin
    print(f"limit in VA: modes {found.value:.0f}, Nyquist {by_nyquist:.0f}, runs {strong:.0f}")


def timings():
    large = unbalanced_feeder()
    works = {
        "modes of four_inverters": lambda: gridtwin.modes("four_inverters"),
        "100 frequencies at a bus": lambda: gridtwin.scan("four_inverters", bus="site1"),
        "100 frequencies of a unit": lambda: gridtwin.scan("four_inverters", inverter="inv1"),
        "modes of 120 buses and 10 inverters": lambda: gridtwin.modes(large),
    }
    for path in sys.argv[1:]:
        ieee = with_inverters(path, [13, 18, 35, 47, 54, 60, 67, 76, 97, 108], 200e3)
        works["modes of IEEE 123 and 10 inverters"] = lambda ieee=ieee: gridtwin.modes(ieee)
    for name, work in works.items():
        print(f"{name}: {seconds(work):.2f} s")


if __name__ == "__main__":
    ring_downs()
    limit()
    timings()

"""Per-phase feeders: agreement with OpenDSS, and their cost beside a balanced feeder.

python benchmarks/feeders.py agreement MASTER.dss ...
python benchmarks/feeders.py cost MASTER.dss ...
"""

import sys
import tracemalloc
from pathlib import Path

import feeder
import support_path  # noqa: F401
from timing.clocks import in_turns_s

import gridtwin
from gridtwin.twin.network.reading import read_network

LANES, ROUNDS = 32, 6


def agreement(path):
    import feeder_checks as dss

    network, worst = read_network(path, Path()), 0.0
    buses = list(network.rows("bus"))
    for bus in buses[1 :: max(len(buses) // 4, 1)]:
        there = network.phases(bus.element)
        kinds = {there[:count] + "g" for count in (1, 2, 3)} | {there[:2]} - set("abc")
        worst = max(worst, *(dss.fault_error(path, bus.text("name"), kind) for kind in kinds))
    print(f"{path.name}: voltages {dss.steady_error_pu(path):.1e} pu, fault currents {worst:.3%}")


def on_feeder(path):
    """Like the balanced feeder: four VSG inverters, and one sensor."""
    network = read_network(path, Path())
    whole = [row for row in network.rows("bus") if network.phases(row.element) == "abc"]
    places = [row for row in whole if 1 < row.number("vn_kv") < 35]
    unit = {"rating_va": 60e3, "p_w": {"uniform": [15e3, 45e3]}}
    return {
        "network": str(path),
        "inverters": [
            unit | {"name": f"inv{k}", "bus": places[-1 - k].text("name")}
            for k in range(feeder.INVERTERS)
        ],
        "sensors": [{"name": "pcc", "line": next(network.rows("line")).text("name")}],
    }, network


def cost(path):
    scenario, network = on_feeder(path)
    buses = len(network.tables["bus"])
    nodes = sum(len(network.phases(row.element)) for row in network.rows("bus"))
    both = scenario, feeder.scenario(buses, is_random=True)
    alone = in_turns_s([lambda x=x: gridtwin.simulate(x) for x in both], ROUNDS)
    tracemalloc.start()
    gridtwin.simulate(scenario)
    peak_mb = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    lanes = LANES if buses < 500 else 8
    batch = in_turns_s(
        [lambda x=x: gridtwin.simulate_many(x, lanes, workers=1) for x in both], ROUNDS
    )
    print(
        f"{path.name}: {buses} buses, {nodes} nodes, {peak_mb:.1f} MB. For each simulated second, "
        f"alone {alone[0] * 1e3:.0f} ms ({alone[0] / alone[1]:.2f} times the balanced feeder), "
        f"in lanes {batch[0] / lanes * 1e3:.0f} ms ({batch[0] / batch[1]:.2f} times)"
    )


if __name__ == "__main__":
    for name in sys.argv[2:]:
        {"agreement": agreement, "cost": cost}[sys.argv[1]](Path(name).resolve())

"""A small and a large plant that no built-in scenario, model or test uses."""

from typing import NamedTuple


class Plant(NamedTuple):
    name: str
    network: str
    buses: int
    sites: range  # the inverters' buses
    rate_hz: float
    duration_s: float

    @property
    def work(self):
        """The size of a run's job."""
        return self.buses * self.duration_s

    def scenario(self, duration_s=None, **inverter):
        """Return the plant, with a sensor on each inverter, a load step and an open switch."""
        duration_s = duration_s or self.duration_s
        names = [f"inv{k + 1}" for k in range(len(self.sites))]
        unit = {"rating_va": 30e3, "p_w": {"uniform": [5e3, 20e3]}} | inverter
        meter = {"rate_hz": self.rate_hz, "noise_pu": 0.002}
        return {
            "network": self.network,
            "duration_s": duration_s,
            "inverters": [
                {"name": name, "bus": bus} | unit
                for name, bus in zip(names, self.sites, strict=True)
            ],
            "sensors": [
                {"name": "pcc", "trafo": 0, "bus": 1} | meter,
                *({"name": name, "inverter": name} | meter for name in names),
            ],
            "events": [
                {"type": "load_step", "at_s": 0.3 * duration_s, "scale": {"uniform": [0.7, 1.3]}},
                {
                    "type": "open_switch",
                    "at_s": 0.6 * duration_s,
                    "inverter": "inv1",
                    "switches": ["b-"],
                },
            ],
        }


SMALL = Plant("small", "four_loads_with_branches_out", 10, range(7, 10, 2), 3200, 0.3)
LARGE = Plant("large", "create_kerber_vorstadtnetz_kabel_1", 294, range(15, 294, 24), 6400, 3.0)


def estate(sites, duration_s=0.2, **inverter):
    """Return a 20 kV feeder whose every site has a transformer, a load and a sensor.

    Every fourth site has an inverter.
    """
    import pandapower as pp

    net = pp.create_empty_network()
    pp.create_ext_grid(net, pp.create_bus(net, 20), s_sc_max_mva=500, rx_max=0.1)
    for site in range(sites):
        high, low = pp.create_buses(net, 2, [20, 0.4])
        pp.create_line(net, max(site // 2 * 2 - 1, 0), high, 0.4, "NA2XS2Y 1x185 RM/25 12/20 kV")
        pp.create_transformer(net, high, low, "0.4 MVA 20/0.4 kV")
        pp.create_load(net, low, 0.1, 0.03)
    unit = {"rating_va": 100e3, "p_w": {"uniform": [20e3, 60e3]}} | inverter
    return {
        "network": net,
        "duration_s": duration_s,
        "inverters": [{"name": f"inv{k}", "bus": 2 * k + 2} | unit for k in range(0, sites, 4)],
        "sensors": [{"name": f"m{k}", "line": k, "noise_pu": 0.002} for k in range(sites)],
    }


def write_opendss(path, buses):
    """Write a feeder whose loads are on one phase each, and return a scenario on it."""
    lines = [
        "new circuit.tree basekv=12.47 bus1=b0 mvasc3=200 mvasc1=210",
        "new linecode.wire nphases=3 r1=0.3 x1=0.4 r0=0.6 x0=1.4 units=km",
    ]
    for k in range(1, buses):
        lines += [
            f"new line.l{k} bus1=b{(k - 1) // 2} bus2=b{k} linecode=wire length=0.2 units=km",
            f"new load.d{k} bus1=b{k}.{k % 3 + 1} phases=1 kv=7.2 kw={2000 / buses} model=2",
        ]
    path.write_text("\n".join([*lines, "set voltagebases=[12.47]", "calcvoltagebases"]))
    return {
        "network": str(path),
        "duration_s": 0.2,
        "inverters": [{"name": "inv0", "bus": "b3", "rating_va": 300e3, "p_w": 100e3}],
        "sensors": [{"name": f"m{k}", "line": f"l{k}"} for k in range(1, buses, 3)],
    }

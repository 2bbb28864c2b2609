"""Our state estimator and stealthy attacks, set beside pandapower's estimator."""

import warnings

import numpy as np
import pandapower as pp
import pandapower.networks as pn
from pandapower.estimation import chi2_analysis, estimate

import gridtwin

# Each network, and the bus that the attack aims at.
TARGETS = {"case33bw": 17, "case14": 11, "create_cigre_network_mv": 10}
ERROR_PU = 0.02


class Bench:
    """A network with a meter at the start of every branch and a voltmeter on every other bus."""

    def __init__(self, name):
        self.net = net = getattr(pn, name)()
        self.places = {
            f"{kind}{index}": (kind, index, side, net[kind][f"{side}_bus"][index])
            for kind, side in (("line", "from"), ("trafo", "hv"))
            for index in net[kind].index[net[kind].in_service]
        }
        sensors = [{"name": name, kind: index} for name, (kind, index, *_) in self.places.items()]
        for bus in set(net.bus.index) - {place[3] for place in self.places.values()}:
            sensors.append({"name": f"bus{bus}", "bus": bus})
            self.places[f"bus{bus}"] = (None, None, None, bus)
        self.twin = gridtwin.Twin(
            {"network": net, "sensors": sensors, "monitor": {"least_noise_pu": 0.002}}
        )
        self.estimator = estimator = self.twin.estimator
        self.truth = self.twin.read(estimator.signals, truth=True)
        for signal, deviation in zip(estimator.signals, estimator.deviations, strict=True):
            kind, index, side, bus = self.places[signal.split(".")[0]]
            channel = signal.split(".")[1]
            where = ("bus", bus, None) if channel == "v_v" else (kind, index, side)
            pp.create_measurement(
                net,
                channel[0],
                where[0],
                0,
                deviation * self.unit(signal),
                *where[1:],
                check_existing=False,
            )
        loaded = {bus for kind in ("load", "sgen", "gen", "ext_grid") for bus in net[kind].bus}
        for bus in set(net.bus.index) - loaded:
            for kind in "pq":
                pp.create_measurement(
                    net,
                    kind,
                    "bus",
                    0,
                    estimator.sigma.min(
                        where=estimator.combination.any(axis=1) == 0, initial=np.inf
                    )
                    / 1e6,
                    bus,
                )

    def unit(self, signal):
        bus = self.places[signal.split(".")[0]][3]
        return 1e-3 / self.net.bus.vn_kv[bus] if signal.endswith("v_v") else 1e-6

    def draw(self, rng):
        noisy = self.truth + self.estimator.deviations * rng.normal(size=len(self.truth))
        return dict(zip(self.estimator.signals, noisy, strict=True))

    def load(self, values):
        self.net.measurement.loc[: len(values) - 1, "value"] = [
            x * self.unit(k) for k, x in values.items()
        ]

    def judged(self, values):
        """Return pandapower's voltages and whether its chi-squared test sounds."""
        self.load(values)
        with warnings.catch_warnings(action="ignore"):
            if not estimate(self.net, tolerance=1e-9)["success"]:
                return None, True
            voltages = self.net.res_bus_est.vm_pu[self.estimator.buses].to_numpy()
            try:
                return voltages, bool(chi2_analysis(self.net))
            except AttributeError:  # how it reports that its own, shorter estimation failed
                return voltages, True


def trial(name, draws):
    """Return our worst disagreement, the worst error of the shift, and three alarm rates."""
    bench, rng, rows = Bench(name), np.random.default_rng(0), []
    aim = {"errors": [{"bus": TARGETS[name], "v_pu": ERROR_PU}]}
    target = bench.estimator.buses.index(TARGETS[name])
    for _ in range(draws):
        honest = bench.draw(rng)
        offsets = bench.twin.stealthy_offsets(aim, honest)
        # The naive attack changes the same signals by the same amounts, with random signs.
        signs = rng.choice([-1, 1], len(honest))
        stealthy = {k: x + offsets.get(k, 0) for k, x in honest.items()}
        naive = {
            k: x + sign * offsets.get(k, 0)
            for (k, x), sign in zip(honest.items(), signs, strict=True)
        }
        if len(set(signs[[abs(offsets.get(k, 0)) > 1e-6 for k in honest]])) == 1:
            first = max(offsets, key=lambda k: abs(offsets[k]))
            naive[first] = 2 * honest[first] - naive[first]  # all alike would be stealthy again
        (clean_v, clean), (moved_v, moved) = bench.judged(honest), bench.judged(stealthy)
        ours = np.abs(bench.estimator.estimate(honest).vm_pu - clean_v).max()
        rows.append(
            (
                ours,
                abs((moved_v - clean_v)[target] / ERROR_PU - 1),
                clean,
                moved,
                bench.judged(naive)[1],
            )
        )
    rows = np.array(rows)
    return *rows[:, :2].max(axis=0), *rows[:, 2:].mean(axis=0)

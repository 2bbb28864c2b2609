"""Draw the pictures of the campus's studies: python benchmarks/campus_pictures.py"""

import re

import numpy as np
from matplotlib.figure import Figure
from ruamel.yaml import YAML
from timing.tables import DOCS

import gridtwin

STUDIES = DOCS / "studies"
SOURCES = {"diesel": "diesel set", "bess": "battery", "solar": "PV", "feeder": "overhead feeder"}


def study(page, **overrides):
    """Run the first scenario on a page."""
    text = re.search(r"```yaml\n(.*?)```", (STUDIES / f"{page}.md").read_text(), re.DOTALL)[1]
    return gridtwin.simulate(YAML(typ="safe").load(text), overrides=overrides)


def draw(axes, run, signal, unit=1.0, **style):
    """Plot a true signal's mean over each cycle."""
    t_s = run.times(signal)
    count = round(0.02 / t_s[1])
    means = np.convolve(run.read(signal, truth=True), np.ones(count) / count, "valid")
    axes.plot(t_s[count - 1 :], means / unit, linewidth=1.2, **style)


def panels(labels, columns=1):
    figure = Figure((9, 1.9 * len(labels)), layout="constrained")
    grid = figure.subplots(len(labels), columns, sharex=True, sharey="row", squeeze=False)
    for row, label in zip(grid, labels, strict=True):
        row[0].set_ylabel(label)
    for axes in grid.flat:
        axes.grid(alpha=0.3)
    figure.supxlabel("Time (s)", fontsize=10)
    return figure, grid.T


def draw_powers(active, reactive, run):
    for sensor, label in SOURCES.items():
        draw(active, run, f"{sensor}.p_w", 1e3, label=label)
        draw(reactive, run, f"{sensor}.q_var", 1e3)


def black_start():
    run = study("black_start")
    figure, [(volts, hertz, *powers)] = panels(["Halls (pu)", "Diesel (Hz)", "P (kW)", "Q (kvar)"])
    draw(volts, run, "solar.v_v", 400, color="k")
    draw(hertz, run, "diesel.f_hz", color="k")
    draw_powers(*powers, run)
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    return figure


def ride_through():
    figure, columns = panels(["Halls (pu)", "P (kW)", "Q (kvar)"], 2)
    for (volts, *powers), v_pu in zip(columns, (0.6, 0.2), strict=True):
        run = study("ride_through", **{"events.0.v_pu": v_pu})
        volts.set_title(f"The grid sags to {v_pu} pu", fontsize=10)
        draw(volts, run, "solar.v_v", 400, color="k")
        draw_powers(*powers, run)
    lines = powers[0].get_legend_handles_labels()
    figure.legend(*lines, loc="outside upper center", ncols=4, frameon=False)
    return figure


if __name__ == "__main__":
    for picture in black_start, ride_through:
        picture().savefig(STUDIES / f"{picture.__name__}.png", dpi=90)

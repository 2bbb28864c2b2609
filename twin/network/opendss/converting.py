"""Loads, generators, PV systems and storage of OpenDSS as rows of pandapower's tables."""

import math

import numpy as np

from ...core.arrays import Array
from ..limbs import banded
from .elements import Item
from .passive import Columns, Keys, limbs_of

# By load model, the exponents of P and Q. Outside its band, all but two behave as model 1.
_EXPONENTS = {1: (0, 0), 2: (2, 2), 3: (0, 2), 5: (1, 1), 6: (0, 0), 7: (0, 2)}
_KEPT_OUTSIDE = (2, 5, 7, 8)
_CVR, _ZIPV = 4, 8
_DEAD_PU = 1e-3


def converter_columns(item: Item, keys: Keys, load_multiplier: float) -> Columns:
    """Its rated power is whatever gives the solved one, so the script's multipliers all count."""
    pairs, nodes = limbs_of(item), item.nodes[0]
    if max(nodes) > 3:
        raise item.refusal("it is joined to a neutral that is not earthed")
    is_star = item["conn"] == "wye" and item["phases"] > 1
    limb_v = 1e3 * item["kv"] / math.sqrt(3 if is_star else 1)
    band = np.array([item.properties.get("vlowpu", 0.0), item["vminpu"], item["vmaxpu"]])
    size = (
        np.zeros(1)
        if item.v is None
        else np.abs(np.subtract(*item.v[np.transpose(pairs)])) / limb_v
    )
    is_solved = item.is_on and size.max() > _DEAD_PU
    shares = _shares(item, size if is_solved else np.ones(1), band)
    if is_solved:
        laws = [banded(size, band, 0)[0].mean(), banded(size, band, 1)[0].mean(), np.mean(size**2)]
        p_w, q_var = np.array([item.power_va.real, item.power_va.imag]) / (shares @ laws)
    else:
        p_w, q_var = _planned(item, load_multiplier)
    sign = -1e-6 if item.kind in ("generator", "pvsystem") else 1e-6
    return {
        "bus": keys[item.buses[0]],
        "limbs": [[nodes[k] for k in pair] for pair in pairs],
        "limb_v": limb_v,
        "v_band_pu": band.tolist(),
        "p_mw": float(f"{sign * p_w:.8g}"),
        "q_mvar": float(f"{sign * q_var:.8g}"),
        **{
            f"const_{term}_{part}_percent": 100 * shares[row, column].item()
            for row, part in enumerate("pq")
            for column, term in ((1, "i"), (2, "z"))
        },
    }


def _planned(item: Item, load_multiplier: float) -> tuple[float, float]:
    """Return what an element that is off or dead would draw."""
    if item.kind == "pvsystem":
        return -1e3 * min(item["pmpp"] * item["irradiance"], item["kva"]), -1e3 * item["kvar"]
    factor = 1e3 * (load_multiplier if item.kind == "load" else -1)
    return factor * item["kw"], factor * item["kvar"]


def _shares(item: Item, size: Array, band: Array) -> Array:
    """Return the shares of constant power, current and impedance, for P and for Q."""
    model, is_outside = item["model"], ((size <= band[1]) | (size > band[2])).all()
    if item.kind != "load":
        model = 2 if model == 2 else 1
    elif is_outside and model not in _KEPT_OUTSIDE:
        model = 1
    if model == _ZIPV:
        given = np.reshape(item["zipv"][:6], (2, 3))[:, ::-1]
        return np.asarray(given / given.sum(axis=1, keepdims=True))
    if model != _CVR:
        return np.eye(3)[list(_EXPONENTS[model])]
    # A parabola through the rated and the solved voltage stands for any other exponent.
    points = 1 + max(abs(size.mean() - 1), 0.01) * np.array([-1, 0, 1])
    powers = points[:, None] ** [item["cvrwatts"], item["cvrvars"]]
    return np.linalg.solve(np.vander(points, increasing=True), powers).T

"""Networks to compare with pandapower's power flows."""

import numpy as np
import pandapower as pp
import pandapower.networks as pn
from helpers import bus_voltages_pu

NETWORKS = {
    "cigre_lv": pn.create_cigre_network_lv,
    "cigre_mv_with_der": lambda: pn.create_cigre_network_mv(with_der="all"),
    "case33bw": pn.case33bw,
    "mv_oberrhein": pn.mv_oberrhein,
    "example_multivoltage": pn.example_multivoltage,
    "kerber": pn.create_kerber_vorstadtnetz_kabel_1,
    "case118": pn.case118,
}


def runpp_3ph_error(net):
    voltages = bus_voltages_pu(net)
    pp.runpp_3ph(net, numba=False)
    size = net.res_bus_3ph[[f"vm_{p}_pu" for p in "abc"]].to_numpy()
    angle = net.res_bus_3ph[[f"va_{p}_degree" for p in "abc"]].to_numpy()
    assert np.ptp(size, axis=1).max() > 0.005
    return np.abs(np.array(voltages) - size * np.exp(1j * np.radians(angle))).max()

"""VSG-PI-HTGNN, its graph and physics baselines, and a phasor network for the same ten signals."""

STATION_CHANNELS = ("vdc_v", "ia_a", "ib_a", "ic_a", "va_v", "vb_v", "vc_v", "f_hz", "p_w", "q_var")
# A short's place along its line, a short's resistance, and the voltage that a sag leaves.
TARGETS = ("position_pu", "log10_r_ohm", "sag_v_pu")

METHODS = {
    "htgnn": "models:Htgnn",
    "gcn": "models:GcnBaseline",
    "graphsage": "models:GraphSageBaseline",
    "phygcn": "models:PhyGcn",
    "phy_lstm": "models:PhyLstm",
    "phasor_net": "models:PhasorNet",
}
TRAINERS = {"warm_restarts": "restarts:WarmRestarts"}

"""VSG-PI-HTGNN, its graph and physics baselines, and a phasor network for the same ten signals."""

METHODS = {
    "htgnn": "models:Htgnn",
    "gcn": "models:GcnBaseline",
    "graphsage": "models:GraphSageBaseline",
    "phygcn": "models:PhyGcn",
    "phy_lstm": "models:PhyLstm",
    "phasor_net": "phasor_net:PhasorNet",
}
TRAINERS = {"warm_restarts": "restarts:WarmRestarts"}

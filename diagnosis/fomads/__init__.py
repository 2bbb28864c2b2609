"""FO-MADS, which names an open switch from one sensor's V, P and Q, and its training, PMR-AT."""

METHODS = {
    "fomads": "diagnosers:FoMads",
    "foldnet": "diagnosers:FoldNet",
    "foldnet_robust": "diagnosers:RobustFoldNet",
}
TRAINERS = ADVERSARIAL_TRAINERS = {"pmrat": "pmrat:PmrAt"}

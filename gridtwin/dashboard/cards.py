"""What each observer, and the shadow twin, now says."""

from ..diagnosis.data.classes import parse_class
from ..report.tracks import Json
from ..twin.hil.subscribers import Finding


class Cards:
    """One card for each, under its name. With an outside plant, silence leaves them no verdict."""

    def __init__(self, has_plant: bool) -> None:
        self._has_plant, self.by_name = has_plant, dict[str, Json]()

    def hear(self, finding: Finding) -> None:
        kind = finding.get("kind")
        if kind == "verdict":
            self.by_name[finding["observer"]] = _verdict_card(finding)
        elif kind == "shadow":
            names = ", ".join(finding["sensors"])
            self.by_name["shadow twin"] = {
                "state": "attack" if names else "healthy",
                "title": f"Distrusts {names}" if names else "Trusts every signal",
                "detail": f"shadow twin, at {finding['t_s']:.2f} s",
            }
        elif kind == "silence" and not self._has_plant:
            self.by_name = {
                name: {"state": "unknown", "title": "Unknown", "detail": f"{name}: no signal"}
                for name in self.by_name
            }


def _verdict_card(verdict: Finding) -> Json:
    title, where = verdict["state"].capitalize(), ""
    if verdict["fault"]:
        fault = parse_class(verdict["fault"])
        kind = fault.kind.replace("_", " ").capitalize().replace("Dc", "DC").replace("Pv", "PV")
        title = " ".join([kind, *fault.switches, fault.phases]).strip()
        where = " or ".join(fault.places)
    sure = verdict["reason"] or f"{min(verdict['confidence'], 0.99):.0%} sure"
    others = "".join(f", or {name}" for name in verdict["alternatives"])
    return {
        "state": verdict["state"],
        "title": title + f" at {where}" * bool(where),
        "detail": f"{verdict['observer']}, at {verdict['t_s']:.2f} s: {sure}{others}",
        "is_attacked": verdict["under_attack"],
    }

"""What `gridtwin harden` does. It returns its result, and that as text."""

from pathlib import Path
from typing import Any

from ...hardening.outputs import finish
from ...hardening.plan import QUICK
from ...hardening.run import HardeningRun
from ..terminal import aligned, parse_setting, progress_bar


def harden_model(
    model: str, out: Path, quick: bool, seed: int, settings: list[str]
) -> tuple[dict[str, Any], str]:
    changes = (QUICK if quick else {}) | dict(map(parse_setting, settings))
    result = finish(HardeningRun(model, out, seed, changes, progress_bar), _as_text)
    return result, _as_text(result)


def _as_text(result: dict[str, Any]) -> str:
    rows = [["model", "clean", *result["rounds"][0]["against"]]]
    for k, found in enumerate(result["rounds"]):
        shares = found["clean_accuracy"], *(1 - x["win_rate"] for x in found["against"].values())
        rows.append([str(k), *(f"{share:.1%}" for share in shares)])
    wins, episodes = result["attacker_win_rate"], result["plan"]["episodes"]
    folder = Path(result["report"]).with_name("regressions")
    return "\n".join(
        [
            "Accuracy after each round. Attacker k was trained from scratch against model k.",
            "The script was tuned against the first model, and the new script against the last.",
            *aligned(rows, numbers=True),
            f"\nThe best script wins {wins['scripted']:.1%} of {episodes:,} unseen "
            f"episodes. A new attacker wins {wins['before']:.1%} before hardening, "
            f"and {wins['after']:.1%} after.",
            f"The strongest of all these wins {result['worst_win_rate_after']:.1%} after.",
            f"Wrote {result['hardened']}, {result['report']} and "
            f"{len(result['regressions'])} scenarios in {folder}",
        ]
    )

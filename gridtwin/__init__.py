"""A digital twin of inverter microgrids: pandapower networks in the time domain."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

# In a checkout the subpackages stand beside this folder. Looking there first keeps a second
# worktree from importing the code of the one that is installed.
_ROOT = Path(__file__).resolve().parent.parent
if (_ROOT / "twin" / "solver").is_dir():
    __path__.append(str(_ROOT))

if TYPE_CHECKING:
    from . import agents as agents
    from . import diagnosis as diagnosis
    from . import envs as envs
    from . import hardening as hardening
    from . import hil as hil
    from . import plugins as plugins
    from .calibration import calibrate as calibrate
    from .compliance import comply as comply
    from .datasets.registry import register_recipe as register_recipe
    from .diagnosis.core.diagnoser import Diagnoser as Diagnoser
    from .diagnosis.core.diagnoser import load_model as load_model
    from .diagnosis.online.observer import Observer as Observer
    from .diagnosis.online.observing import TwinObserver as TwinObserver
    from .diagnosis.online.observing import observe as observe
    from .diagnosis.online.verdict import Verdict as Verdict
    from .diagnosis.shards import load_dataset as load_dataset
    from .envs import register_task as register_task
    from .report import write_report as write_report
    from .simulating import simulate as simulate
    from .simulating import simulate_many as simulate_many
    from .stability.studies import modes as modes
    from .stability.studies import nyquist as nyquist
    from .stability.studies import root_locus as root_locus
    from .stability.studies import scan as scan
    from .suite.sweeps import sweep as sweep
    from .twin.attacks.base.registering import register_attack as register_attack
    from .twin.attacks.base.windows import attack_windows as attack_windows
    from .twin.components.base.component import register_component as register_component
    from .twin.components.inverter.controls.law import register_control_law as register_control_law
    from .twin.core.code import load_code as load_code
    from .twin.core.errors import DivergenceError as DivergenceError
    from .twin.core.errors import InputError as InputError
    from .twin.io.reading import read_recording as read_recording
    from .twin.io.record import Record as Record
    from .twin.shadow import Shadow as Shadow
    from .twin.simulation.plant import Plant as Plant
    from .twin.simulation.recording.recording import Recording as Recording
    from .twin.simulation.runs import simulate_in_parts as simulate_in_parts
    from .twin.simulation.twin import Twin as Twin

_HOMES = {
    "Diagnoser": ".diagnosis.core.diagnoser",
    "DivergenceError": ".twin.core.errors",
    "InputError": ".twin.core.errors",
    "Observer": ".diagnosis.online.observer",
    "Plant": ".twin.simulation.plant",
    "Record": ".twin.io.record",
    "Recording": ".twin.simulation.recording.recording",
    "Shadow": ".twin.shadow",
    "Twin": ".twin.simulation.twin",
    "TwinObserver": ".diagnosis.online.observing",
    "Verdict": ".diagnosis.online.verdict",
    "attack_windows": ".twin.attacks.base.windows",
    "calibrate": ".calibration",
    "comply": ".compliance",
    "load_code": ".twin.core.code",
    "load_dataset": ".diagnosis.shards",
    "load_model": ".diagnosis.core.diagnoser",
    "modes": ".stability.studies",
    "nyquist": ".stability.studies",
    "observe": ".diagnosis.online.observing",
    "read_recording": ".twin.io.reading",
    "register_attack": ".twin.attacks.base.registering",
    "register_component": ".twin.components.base.component",
    "register_control_law": ".twin.components.inverter.controls.law",
    "register_recipe": ".datasets.registry",
    "register_task": ".envs",
    "root_locus": ".stability.studies",
    "scan": ".stability.studies",
    "simulate": ".simulating",
    "simulate_in_parts": ".twin.simulation.runs",
    "simulate_many": ".simulating",
    "sweep": ".suite.sweeps",
    "write_report": ".report",
}
_PACKAGES = {
    name: f".{name}" for name in ("agents", "diagnosis", "envs", "hardening", "hil", "plugins")
}
__all__ = list(_HOMES)
__getattr__ = import_module(".twin.core.lazy", __name__).loader(__name__, _HOMES | _PACKAGES)


def __dir__() -> list[str]:
    return [*__all__, *_PACKAGES]

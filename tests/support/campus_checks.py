"""What it takes for the campus to have survived a draw of `campus_faults`."""

import numpy as np

MOTOR_AMPS = {"chiller": 233, "pump": 133}
WATCHED = {
    "extends": "campus_faults",
    "sensors": [{"name": name, "motor": name, "rate_hz": 1000} for name in MOTOR_AMPS],
}
LAST_S = 0.5


def _cycles(run, signal):
    """Return the true samples of the run's end, a row for each cycle."""
    samples = run.read(signal, truth=True)[run.times(signal) > run.duration_s - LAST_S + 1e-9]
    return samples.reshape(round(LAST_S * 50), -1)


def _amps(run, sensor):
    return max(np.sqrt(np.mean(_cycles(run, f"{sensor}.i{x}_a") ** 2)) for x in "abc")


def failures(run):
    """Return the name of each condition that a run of `WATCHED` breaks."""
    fault = next(x for x in run.events if x.type == "short_circuit")
    causes = [getattr(x, "cause", None) or "" for x in run.events]
    is_blown = any(x.type == "blown_fuse" for x in run.events)
    waves = [f"{sensor}.v{x}_v" for sensor in ("pcc", "solar", "diesel") for x in "abc"]
    v_v, f_hz, diesel_w = (
        _cycles(run, x).mean(axis=1) for x in ("solar.v_v", "solar.f_hz", "diesel.p_w")
    )
    holds = {
        "overvoltage": all(
            np.abs(run.read(x, truth=True)).max() < 2 * run.full_scale_of(x) for x in waves
        ),
        "voltage": np.abs(v_v / 400 - 1).max() < 0.1,
        "frequency": np.abs(f_hz - 50).max() < 0.5,
        "a source tripped": all(x.type != "trip" for x in run.events)
        and not any(x.startswith("relay diesel") for x in causes),
        "the diesel swings": np.ptp(diesel_w) < 50e3,
        "the incomer tripped": not any(x.startswith("relay incomer") for x in causes),
        "the feeder was lost needlessly": fault.for_s > 1
        or not any("lockout" in x or x.startswith("relay backup") for x in causes),
        "the fault stays": _amps(run, "feeder") < 60,
        # A motor has no protection against the single phasing that a blown fuse leaves.
        "a motor stalled": all(
            _amps(run, name) < 1.5 * amps or (name == "pump" and is_blown)
            for name, amps in MOTOR_AMPS.items()
        ),
    }
    return [name for name, is_held in holds.items() if not is_held]

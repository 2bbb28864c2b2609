"""When packets arrive. Each one's fate depends only on its link's key and its own number."""

from ...simd.noise import uniform
from ...simd.values import kernel


@kernel
def newest_arrived(now: int, held: int, delay: int, jitter: int, loss: float, key: int) -> int:
    """Return the newest packet that is there at `now`; all times count packets.

    Packet n is lost, or arrives from `delay` to `delay + jitter` after it was sent. One that is
    overtaken is dropped, and the receiver keeps `held` until a newer one comes.
    """
    if jitter == 0 and loss == 0:
        return now - delay
    for n in range(now - delay, max(held, now - delay - jitter - 1), -1):
        if (
            uniform(key, 2 * n) >= loss
            and n + delay + int(uniform(key, 2 * n + 1) * (jitter + 1)) <= now
        ):
            return n
    return held

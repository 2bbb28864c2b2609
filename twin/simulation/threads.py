"""One call of the kernel, shared among threads by blocks of lanes."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from ..components.base.program import Program
from ..core.arrays import Integers
from ..core.signals import Tape
from ..simd.memory import Memory


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """A forked process has none of its parent's threads, so it gets a pool of its own."""
    return ThreadPoolExecutor(threads)


def run_blocks(program: Program, memory: Memory, tape: Tape, steps: Integers, workers: int) -> bool:
    """Let each block take its steps, and return whether any stopped early."""
    run, data, blocks = program.time_loop(memory.width), memory.data, memory.blocks
    if workers == 1 or blocks == 1:
        return run(data, tape, steps, 0, blocks)
    ends = [blocks * k // workers for k in range(workers + 1)]
    pool = _pool(workers - 1, os.getpid())
    others = [pool.submit(run, data, tape, steps, *ends[k : k + 2]) for k in range(1, workers)]
    return any([run(data, tape, steps, 0, ends[1]), *(other.result() for other in others)])

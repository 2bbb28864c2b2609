"""Compiles the solver for each named scenario, alone and in lanes.

Two test processes would otherwise each compile the same loops at the same time.
"""

import sys

import gridtwin

for name in sys.argv[1:]:
    gridtwin.simulate(name)
    gridtwin.simulate_many(name, 8, workers=1)

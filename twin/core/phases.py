"""The three phases in the complex plane, and the ways in which they can be shorted."""

import numpy as np

AXES = np.exp(2j * np.pi / 3 * np.arange(3))  # of a, b and c; their space vector is 2/3 of x @ AXES
FORTESCUE = np.array([np.ones(3), AXES, AXES.conj()]) / 3  # to zero, positive and negative sequence
SHORTS = ("ag", "bg", "cg", "ab", "bc", "ca", "abg", "bcg", "cag", "abc")

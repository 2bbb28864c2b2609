"""A quick share of benchmarks/ordinary_plants.py."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ordinary_plants import draw
from plant_properties import PROPERTIES, recovery_error


@pytest.mark.parametrize("name", PROPERTIES)
@settings(max_examples=15)
@given(seed=st.integers(0, 2**32))
def test_an_ordinary_plant(name, seed):
    measure, limit = PROPERTIES[name]
    error = measure(draw(seed))
    assert error is None or error <= limit


def test_a_slow_sensor_does_not_alias_the_frequency_of_an_unbalanced_island():
    assert recovery_error(draw(43)) < 0.005

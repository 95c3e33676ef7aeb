"""Parameters for tests that have many combinations."""
import itertools

import pytest


def combinations(*axes, quick):
    """Every combination. Those not in `quick` are left to `make test-all`."""
    every = list(itertools.product(*axes))
    assert set(quick) <= set(every)
    return [pytest.param(*one, marks=() if one in quick else pytest.mark.heavy) for one in every]

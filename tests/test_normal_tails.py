import numpy as np
import pytest
from scipy.special import log_ndtr

from icthmc_dsl.model.outputs.normal import log_below


@pytest.mark.parametrize("end", [1e-9, 5, 37, 39, 1e4])
def test_the_tails_agree_with_scipy_on_either_side_of_the_shortcut(end):
    z = np.array([-np.inf, *np.linspace(-end, end, 501), np.inf])
    with np.errstate(divide="ignore"):
        np.testing.assert_allclose(log_below(z), log_ndtr(z), rtol=1e-14, atol=1e-18)

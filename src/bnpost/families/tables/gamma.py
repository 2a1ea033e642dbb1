"""The log-gamma function for the scores' inner loops. The C library's takes a fifth longer."""

import math

from bnpost.core.compiled import kernel

_HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)


@kernel
def log_gamma(x: float) -> float:
    """Return log Γ(x) for x > 0, by Stirling's series; the error is below 1e-13 plus rounding."""
    shift = 0.0
    if x < 8.0:
        shift = math.log(x * (x + 1) * (x + 2) * (x + 3) * (x + 4) * (x + 5) * (x + 6) * (x + 7))
        x += 8.0
    u = 1.0 / x
    z = u * u
    series = 1 / 1260 - z * (1 / 1680 - z * (1 / 1188 - z * (691 / 360360)))
    series = u * (1 / 12 - z * (1 / 360 - z * series))
    return (x - 0.5) * math.log(x) - x + _HALF_LOG_TWO_PI + series - shift

"""Eq. 1 to 4 of "Do VLMs Reason About Faces?" (Khoshnoodi and Bargal), under the paper's names."""

from collections.abc import Sequence
from fractions import Fraction
from statistics import NormalDist


def agr(agreed: int, compared: int) -> Fraction:
    """Eq. 1, attribute agreement, over the questions answered yes or no for both images."""
    return Fraction(agreed, compared)


def coh(says_same: bool, agreement: Fraction, tau_s: Fraction, tau_d: Fraction) -> bool:
    """Eq. 2, whether a pair's verdict is coherent with its attribute agreement.

    Fractions keep both thresholds exact: 40/50 meets 0.80, and 44/50 meets 0.88.
    """
    return agreement >= tau_s if says_same else agreement <= tau_d


def coherence(coherent: Sequence[bool]) -> float:
    """Eq. 3, the share of the pairs that are coherent."""
    return sum(coherent) / len(coherent)


def d_prime_and_c(hit_rate: Fraction, false_alarm_rate: Fraction) -> tuple[float, float]:
    """Eq. 4, on `corrected` rates. With -z(H) as z(1 - H), a neutral model's c is exactly 0."""
    return z(hit_rate) - z(false_alarm_rate), (z(1 - hit_rate) - z(false_alarm_rate)) / 2


def corrected(count: int | Fraction, n: int) -> Fraction:
    """Returns the rate (count + 0.5) / (n + 1). Always applied, it gives the paper's Table 4."""
    return Fraction(2 * count + 1, 2 * (n + 1))


def z(rate: Fraction) -> float:
    return NormalDist().inv_cdf(float(rate))

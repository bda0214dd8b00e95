"""Intervals and paired tests for error rates."""

from collections.abc import Sequence

import numpy as np
import scipy.stats
from numpy.typing import NDArray

Mistakes = NDArray[np.bool_]  # One entry for each document.


def interval(runs: Sequence[Mistakes]) -> tuple[float, float]:
    """95%, in percent. Wilson's over the documents of one run, or Student's over several runs."""
    if len(runs) == 1:
        low, high = scipy.stats.binomtest(int(runs[0].sum()), len(runs[0])).proportion_ci(method="wilson")
    else:
        errors = [run.mean() for run in runs]
        reach = scipy.stats.t.ppf(0.975, len(runs) - 1) * scipy.stats.sem(errors)
        low, high = np.clip(np.mean(errors) + np.array([-reach, reach]), 0, 1)
    return 100 * float(low), 100 * float(high)


def paired_p(runs: Sequence[Mistakes], others: Sequence[Mistakes]) -> float:
    """Two-sided. McNemar's exact test for one pair of runs, or a paired t-test over several."""
    if len(runs) == 1:
        differ = runs[0] != others[0]
        if not differ.any():
            return 1.0
        return float(scipy.stats.binomtest(int(runs[0][differ].sum()), int(differ.sum())).pvalue)
    gaps = np.array([run.mean() - other.mean() for run, other in zip(runs, others, strict=True)])
    if np.ptp(gaps) < 1e-12:  # The t statistic is undefined. This is the sign test.
        return 2.0 ** (1 - len(gaps)) if abs(gaps[0]) > 1e-12 else 1.0
    return float(scipy.stats.ttest_1samp(gaps, 0).pvalue)

"""Time scikit-learn's Lasso and orthogonal matching pursuit on the dense_auto problem.

Usage: peers.py PATH/TO/oamp-bench

Each gets the best of three settings, chosen with the truth and outside the timed region.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial

from ratios import WORKLOADS, library_run, unpin_blas

unpin_blas()

import numpy as np  # noqa: E402
from baseline import Array, dense_problem, mse, timed  # noqa: E402
from sklearn.linear_model import OrthogonalMatchingPursuit, lasso_path  # noqa: E402


def lasso(a: Array, y: Array, decades: float) -> Array:
    """Warm starts down a short path are far faster than one fit at a small penalty."""
    largest = np.abs(a.T @ y).max() / len(y)
    penalties = largest * np.logspace(-0.5, -decades, 12)
    return lasso_path(a, y, alphas=penalties, tol=1e-5, max_iter=5000)[1][:, -1]


def pursuit(a: Array, y: Array, noise_energy: float) -> Array:
    return OrthogonalMatchingPursuit(tol=noise_energy, fit_intercept=False).fit(a, y).coef_


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    a, signals, measurements, noise = dense_problem(4000, 1)
    a, x, y = np.asfortranarray(a), signals[0], measurements[0]
    measured = library_run(sys.argv[1], "dense_auto", WORKLOADS["dense_auto"])
    if measured is None:
        sys.exit("no benchmark headline/dense_auto")
    print(f"recover: {measured[0]:.3f} s, MSE {measured[1]:.2g}")
    peers: dict[str, list[Callable[[], Array]]] = {
        "Lasso": [partial(lasso, a, y, decades) for decades in (3.0, 3.5, 4.0)],
        "OMP": [partial(pursuit, a, y, share * noise * len(y)) for share in (0.5, 0.6, 0.7)],
    }
    for name, settings in peers.items():
        best = min(settings, key=lambda solve: mse(solve(), x))
        seconds, estimate = timed(best, 1)
        print(f"{name}: {seconds:.3f} s, MSE {mse(estimate, x):.2g}, {seconds / measured[0]:.1f}x")


if __name__ == "__main__":
    main()

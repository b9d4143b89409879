"""Time jobs that nobody tuned for, against the same job in NumPy, and rank them, worst first.

Usage: sweep.py PATH/TO/oamp-sweep [JOB ...]

`known` and `blind` call recover, which converges and checks its answer; NumPy runs 20 iterations
with the true model. The last column is the time on one thread over the time on all of them.
"""

from __future__ import annotations

import math
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import astuple, dataclass

from ratios import unpin_blas

unpin_blas()

import numpy as np  # noqa: E402
from baseline import ITERATIONS, Array, LinearMap, gamp_phase_retrieval, timed  # noqa: E402
from scipy import fft  # noqa: E402

RHO = 0.1
NOISE = 1e-4
TYPES = ("float32", "float64", "complex64", "complex128")


@dataclass(frozen=True)
class Case:
    job: str
    dtype: str
    rows: int
    cols: int
    order: str = "F"
    batch: int = 1


def cases() -> Iterator[Case]:
    for dtype in TYPES:
        for n in (16, 100, 1000):
            for job in ("lmmse", "amp", "known", "blind"):
                yield Case(job, dtype, n // 2, n)
            yield Case("lmmse", dtype, n, n)
            yield Case("lmmse", dtype, 2 * n, n)
        for n in (16, 100, 1000, 6007, 3 << 14, 100_000):
            yield Case("dct", dtype, n // 2, n)
        for job in ("lmmse", "amp"):
            yield Case(job, dtype, 500, 1000, order="C")
            yield Case(job, dtype, 500, 1000, batch=7)
            yield Case(job, dtype, 50, 100, batch=1000)
    for n in (100, 1000):
        yield from (Case(job, "float64", n // 2, n) for job in ("pinv", "mf", "haar"))
    yield Case("lmmse", "float64", 500, 1000, batch=1000)
    yield Case("lmmse", "float64", 100_000, 100)
    yield Case("lmmse", "float64", 100, 100_000)
    yield from (Case("phase", "complex128", 4 * n, n) for n in (16, 100, 500))


def normal(rng: np.random.Generator, dtype: str, *shape: int) -> Array:
    values = rng.standard_normal(shape)
    if "complex" in dtype:
        return ((values + 1j * rng.standard_normal(shape)) / math.sqrt(2)).astype(dtype)
    return values.astype(dtype)


def denoise(r: Array, tau2: Array) -> tuple[Array, Array]:
    """The Bernoulli-Gaussian posterior mean, and its mean slope in each column."""
    half = 1.0 if np.iscomplexobj(r) else 0.5
    gain = 1 / (1 + RHO * tau2)
    energy = (r * r.conj()).real * (gain / tau2)
    odds = (1 - RHO) / RHO * (1 - gain) ** -half * np.exp(np.maximum(-half * energy, -60))
    active = 1 / (1 + odds)
    return r * (active * gain), gain * np.mean(active * (1 + odds * active * energy), axis=0)


def oamp(forward: LinearMap, adjoint: LinearMap, values: Array, y: Array, n: int) -> Array:
    """OAMP-LMMSE for a matrix whose rows are orthogonal, with these squared norms."""
    v2 = np.ones(y.shape[1], values.dtype)
    mean = s = np.zeros((n, y.shape[1]), y.dtype)
    for _ in range(ITERATIONS):
        weights = 1 / (values[:, None] + NOISE / v2)
        fit = values @ weights / n
        tau2 = np.maximum(v2 * (1 / fit - 1), NOISE / 100)
        r = s + adjoint((y - forward(s)) * (weights / fit))
        mean, slope = denoise(r, tau2)
        slope = np.minimum(slope, 0.99)
        s, v2 = (mean - slope * r) / (1 - slope), tau2 * slope / (1 - slope)
    return mean


def dense_oamp(a: Array, y: Array) -> Array:
    if a.shape[0] > a.shape[1]:
        values, v = np.linalg.eigh(a.conj().T @ a)
        roots = np.sqrt(values)[:, None]
        rotated, y = roots * v.conj().T, v.conj().T @ (a.conj().T @ y) / roots
    else:
        values, u = np.linalg.eigh(a @ a.conj().T)
        rotated, y = u.conj().T @ a, u.conj().T @ y
    adjoint = rotated.conj().T
    return oamp(lambda x: rotated @ x, lambda z: adjoint @ z, np.abs(values), y, a.shape[1])


def amp(a: Array, y: Array) -> Array:
    m, n = a.shape
    x, z = np.zeros((n, y.shape[1]), y.dtype), y
    for _ in range(ITERATIONS):
        x, slope = denoise(x + (z.conj().T @ a).conj().T, np.mean((z * z.conj()).real, axis=0))
        z = y - a @ x + n / m * slope * z
    return x


def numpy_job(case: Case) -> Callable[[], object]:
    rng = np.random.default_rng(1)
    m, n, dtype = case.rows, case.cols, case.dtype
    x = normal(rng, dtype, n, case.batch) * (rng.random((n, case.batch)) < RHO) / math.sqrt(RHO)
    noise = math.sqrt(NOISE) * normal(rng, dtype, m, case.batch)
    if case.job == "haar":

        def factor(rows: int) -> Array:
            return np.linalg.qr(normal(rng, dtype, rows, m))[0]

        return lambda: factor(m) @ factor(n).T
    if case.job == "dct":
        rows, gain = np.sort(rng.choice(n, m, replace=False)), math.sqrt(n / m)

        def forward(signal: Array) -> Array:
            return gain * fft.dct(signal, axis=0, norm="ortho")[rows]

        def adjoint(z: Array) -> Array:
            full = np.zeros_like(x)
            full[rows] = gain * z
            return fft.idct(full, axis=0, norm="ortho", overwrite_x=True)

        sampled = forward(x) + noise
        return lambda: oamp(forward, adjoint, np.full(m, n / m, x.real.dtype), sampled, n)
    a = np.asarray(normal(rng, dtype, m, n) / math.sqrt(m), order="C" if case.order == "C" else "F")
    if case.job == "phase":
        magnitudes = np.abs(a @ normal(rng, dtype, n))
        return lambda: gamp_phase_retrieval(a, magnitudes)
    y = a @ x + noise
    return lambda: amp(a, y) if case.job == "amp" else dense_oamp(a, y)


def library_seconds(program: str, case: Case, one_thread: bool) -> float:
    environment = {**os.environ, "OMP_NUM_THREADS": "1"} if one_thread else None
    return float(subprocess.check_output([program, *map(str, astuple(case))], env=environment))


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    program, *jobs = sys.argv[1:]
    chosen = [case for case in cases() if case.job in jobs or not jobs]
    # NumPy goes last, because its threads spin for a while after each call.
    ours = [(library_seconds(program, c, False), library_seconds(program, c, True)) for c in chosen]
    with np.errstate(all="ignore"):
        theirs = [timed(numpy_job(case), 3)[0] for case in chosen]
    rows = sorted(zip(chosen, ours, theirs, strict=True), key=lambda row: row[2] / row[1][0])
    for case, (seconds, alone), reference in rows:
        name = " ".join(map(str, astuple(case)))
        print(
            f"{name:38} {1e3 * seconds:9.3f} ms {reference / seconds:6.1f}x {alone / seconds:5.2f}"
        )


if __name__ == "__main__":
    main()

"""Standing for many values by a few: weighted k-means (Lloyd 1982), of numbers and of vectors."""

import numpy as np
from scipy.sparse import csr_array

LEVELS = 256
BINS = 1 << 14  # of the histogram that a codebook is fitted to
CELL = 2048  # vectors that are clustered together; the work grows with it
ROUNDS = 3


def codebook(values: np.ndarray, weights: np.ndarray, used: int = LEVELS) -> tuple[list[float], np.ndarray]:
    """256 rising numbers, of which so many are `used` and differ, and the place of the nearest for each value."""
    if not values.size:
        return [0.0] * LEVELS, values.astype(np.uint8)
    low, high = float(values.min()), float(values.max())
    bins = ((values - low) * ((BINS - 1) / max(high - low, 1e-30)) + 0.5).astype(np.intp)
    centres = np.linspace(low, high, BINS)
    mass = np.bincount(bins.ravel(), np.broadcast_to(weights / weights.max(), values.shape).ravel(), BINS)
    # The best levels are as dense as the cube root of the mass (Panter and Dite 1951).
    density = np.cumsum(np.convolve(mass, np.ones(33), "same") ** (1 / 3) + 1e-9)
    levels = np.interp((np.arange(used) + 0.5) / used * density[-1], density, centres)
    for _ in range(10 * ROUNDS):
        nearest = np.searchsorted((levels[1:] + levels[:-1]) / 2, centres)
        totals = np.bincount(nearest, mass, used)
        levels = np.where(totals > 0, np.bincount(nearest, mass * centres, used) / totals.clip(1e-300), levels)
    levels = np.pad(levels, (0, LEVELS - used), "edge")
    return [float(f"{level:.6g}") for level in levels], nearest.astype(np.uint8)[bins]


def palette(vectors: np.ndarray, weights: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """At most so many entries, in the order of their first use, and each vector's.

    The vectors are cut into cells along their principal axes, and each cell is clustered by itself.
    """
    random = np.random.default_rng(0)
    cells = list(_cells(vectors, np.arange(len(vectors))))
    needs = np.array([weights[cell] @ np.square(vectors[cell] - vectors[cell].mean(0)).sum(1) for cell in cells])
    room = np.array(list(map(len, cells)))
    shares = np.sqrt(needs * room) + 1e-30
    factors = np.geomspace(1, 100, 200)[:, None] * (size - len(cells)) / shares.sum()
    options = np.minimum(1 + (factors * shares).astype(int), room)
    counts = options[np.flatnonzero(options.sum(1) <= max(size, options[0].sum()))[-1]]

    labels = np.empty(len(vectors), np.intp)
    entries = []
    for cell, count, first in zip(cells, counts, np.cumsum(counts) - counts, strict=True):
        own, labels[cell] = _clustered(vectors[cell], weights[cell], count, random)
        labels[cell] += first
        entries.append(own)
    used, firsts, labels = np.unique(labels, return_index=True, return_inverse=True)
    order = np.argsort(firsts)
    return np.vstack(entries)[used[order]], np.argsort(order)[labels]


def _cells(vectors: np.ndarray, chosen: np.ndarray) -> list[np.ndarray]:
    if len(chosen) <= CELL:
        return [chosen]
    sample = vectors[chosen[:: len(chosen) // CELL]]
    axis = np.linalg.eigh(np.cov(sample.T))[1][:, -1].astype(np.float32)
    halves = np.array_split(chosen[np.argpartition(vectors[chosen] @ axis, len(chosen) // 2)], 2)
    return [cell for half in halves for cell in _cells(vectors, half)]


def _clustered(
    vectors: np.ndarray, weights: np.ndarray, count: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """It starts from the vectors that would cost most to share an entry."""
    squares = np.square(vectors).sum(1)
    gaps = squares - 2 * vectors @ vectors.T
    np.fill_diagonal(gaps, np.inf)
    costs = weights * (gaps.min(1) + squares).clip(0, 1e30) * random.uniform(0.5, 1, len(vectors))
    entries = vectors[np.argsort(-costs)[:count]]
    for _ in range(ROUNDS):
        labels = (vectors @ entries.T - np.square(entries).sum(1) / 2).argmax(1)
        adding = csr_array((weights, (labels, np.arange(len(labels)))), (count, len(labels)))
        totals = adding.sum(1)[:, None]
        entries = np.where(totals > 0, adding @ vectors / totals.clip(1e-300), entries).astype(np.float32)
    return entries, labels

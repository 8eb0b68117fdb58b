"""Spherical k-means on dense rows of length 1."""

import numpy as np

from cluspr_es.clustering.matrices import membership

_POOL, _TRIED = 2000, 40  # points among which seeds are sought, and how many are tried for each


def unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)


def spread_out(points: np.ndarray, count: int) -> np.ndarray:
    """Seeds, chosen in turn as the point that brings the others closest to some seed. An outlier is never that."""
    random = np.random.default_rng(0)
    pool = points[random.permutation(len(points))[: max(_POOL, count)]]
    cosines, nearest, seeds = pool @ pool.T, np.zeros(len(pool), np.float32), []
    for _ in range(count):
        tried = random.permutation(len(pool))[:_TRIED]
        seeds.append(tried[np.maximum(cosines[tried] - nearest, 0).sum(axis=1).argmax()])
        nearest = np.maximum(nearest, cosines[seeds[-1]])
    return pool[seeds]


def moved(points: np.ndarray, means: np.ndarray, rounds: int) -> np.ndarray:
    """A mean that has no points stays where it is."""
    for _ in range(rounds):
        means = unit(membership((points @ means.T).argmax(axis=1), len(means)).T @ points + 1e-3 * means)
    return means

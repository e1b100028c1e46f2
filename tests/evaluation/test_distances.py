import numpy as np
import pytest
from scipy import linalg

from skymodel.evaluation.distances import fid, kid
from skyprep.errors import SkyError


def normal(seed, count, dimensions=6):
    return np.random.default_rng(seed).standard_normal((count, dimensions))


def test_kid_is_the_mean_of_the_cubic_kernel_over_distinct_pairs():
    first, second = normal(0, 7), normal(1, 5) + 0.4

    def mean(xs, ys):
        pairs = [
            (x, y) for i, x in enumerate(xs) for j, y in enumerate(ys) if xs is not ys or i != j
        ]
        return np.mean([(x @ y / 6 + 1) ** 3 for x, y in pairs])

    expected = mean(first, first) + mean(second, second) - 2 * mean(first, second)
    assert kid(first, second) == pytest.approx(expected)


def test_kid_is_zero_on_average_for_few_samples_of_one_distribution():
    scores = [kid(normal(2 * seed, 8), normal(2 * seed + 1, 8)) for seed in range(400)]
    assert abs(np.mean(scores)) < 3 * np.std(scores) / 20
    assert kid(normal(0, 1500), normal(1, 1500) + 1) > 3


def test_repeated_views_of_a_sky_do_not_change_kid_when_their_origins_are_known():
    first, second = normal(0, 5), normal(1, 9)
    origins = np.tile(np.arange(5), 4), np.arange(9) + 5
    views = np.tile(first, (4, 1))
    assert kid(views, second, origins) == pytest.approx(kid(first, second))
    assert kid(views, second) > kid(first, second) + 0.1


def test_fid_agrees_with_scipys_matrix_square_root():
    first, second = normal(0, 200), normal(1, 300) @ normal(2, 6) + 0.5
    a, b = np.cov(first.T), np.cov(second.T)
    shift = np.sum((first.mean(0) - second.mean(0)) ** 2)
    assert fid(first, second) == pytest.approx(
        shift + np.trace(a + b - 2 * linalg.sqrtm(a @ b).real)
    )


def test_fid_of_a_shifted_set_is_the_squared_shift_even_with_singular_covariances():
    few = normal(0, 5, 384)
    assert fid(few, few + 0.5) == pytest.approx(384 * 0.25)


@pytest.mark.parametrize("distance", [kid, fid])
def test_one_sample_is_refused(distance):
    with pytest.raises(SkyError, match="two or more"):
        distance(normal(0, 1), normal(1, 9))

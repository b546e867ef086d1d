import numpy as np
import pytest
from scipy import stats

from i2v.objective import noise_distribution
from i2v.training import category_sampler, noise_sampler


def follows(draws, chances, groups=None):
    """A chi-squared test, over single items or over groups of them."""
    groups = np.arange(len(chances)) if groups is None else groups
    expected = np.bincount(groups, chances) * len(draws)
    observed = np.bincount(groups[draws], minlength=len(expected))
    return (
        not observed[expected == 0].any()
        and stats.chisquare(observed[expected > 0], expected[expected > 0])[1] > 1e-4
    )


@pytest.mark.parametrize("exponent", [-0.5, 0, 0.75, 1])
def test_draws_follow_the_noise_distribution(exponent):
    counts = np.array([1000, 0, 1, 30, 30, 7, 400])
    draws = noise_sampler(counts, exponent).draw(500_000, seed=1)
    assert follows(draws, noise_distribution(counts, exponent))
    assert not follows(draws, noise_distribution(counts, exponent + 0.03))


def test_draws_follow_it_at_two_million_items():
    n = 2_000_000
    counts = 1 + 10**7 // np.arange(1, n + 1)
    chances = noise_distribution(counts, 0.75)
    draws = noise_sampler(counts, 0.75).draw(20_000_000, seed=2)
    assert follows(draws, chances)
    assert follows(draws, chances, np.log2(np.arange(1, n + 1)).astype(int))


def test_counts_beyond_32_bits():
    counts = np.array([2**62, 2**61, 2**61])
    assert follows(noise_sampler(counts, 1).draw(100_000, seed=3), np.array([0.5, 0.25, 0.25]))


def test_each_category_draws_its_own_items():
    counts, categories = np.array([4, 1, 9, 16, 5, 5]), np.array([7, 2, 7, 2, -1, 3])
    sampler, groups = category_sampler(counts, 0.5, categories)
    assert groups.tolist() == [1, 0, 1, 0, -1, -1]  # an item alone in its category has no rival
    assert follows(sampler.draw(100_000, 1, group=0), np.array([0, 0.2, 0, 0.8, 0, 0]))
    assert follows(sampler.draw(100_000, 1, group=1), np.array([0.4, 0, 0.6, 0, 0, 0]))

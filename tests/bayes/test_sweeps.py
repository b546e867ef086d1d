"""The native sweeps against the equations of docs/bayes.md in plain NumPy, and against the true posterior."""

import numpy as np
import pytest

import i2v
from i2v.bayes import sweeps


def moments(own, other):
    (mean, variance), (other_mean, other_variance) = own, other
    m = mean @ other_mean.T
    return m, np.sqrt(m**2 + variance @ (other_variance + other_mean**2).T + mean**2 @ other_variance.T)


def naive_elbo(own, other, positive, negative, precision):
    m, xi = moments(own, other)
    fit = (positive + negative) * (-np.logaddexp(0, -xi) - xi / 2) + (positive - negative) * m / 2
    divergence = sum((precision * (mu**2 + s) - 1 - np.log(precision * s)).sum() for mu, s in (own, other))
    return fit.sum() - divergence / 2


def naive_half_sweep(own, other, positive, negative, precision, solve):
    xi = moments(own, other)[1]
    means, variances = np.empty_like(own)
    for row, weights in enumerate((positive + negative) * np.tanh(xi / 2) / (2 * xi)):
        matrix = np.diag(precision + weights @ other[1]) + other[0].T * weights @ other[0]
        means[row] = solve(matrix, (positive - negative)[row] @ other[0] / 2, own[0][row])
        variances[row] = 1 / np.diag(matrix)
    return np.array([means, variances])


def exactly(matrix, target, start):
    return np.linalg.solve(matrix, target)


def by_relaxed_steps(matrix, target, start):
    """Conjugate gradients find the optimum within the first few Krylov directions."""
    directions = [(target - matrix @ start) / np.diag(matrix)]
    for _ in range(sweeps.STEPS - 1):
        directions.append(matrix @ directions[-1] / np.diag(matrix))
    basis = np.linalg.qr(np.transpose(directions))[0]
    step = basis @ np.linalg.solve(basis.T @ matrix @ basis, basis.T @ (target - matrix @ start))
    return start + sweeps.LAST_RELAXATION * step


def plain(table, size):
    return table[:, :, :size].astype(np.float64).transpose(1, 0, 2)


@pytest.mark.parametrize("size", [1, 7, 16, 40, 60])
@pytest.mark.parametrize("solve", [exactly, by_relaxed_steps])
def test_sweeps_match_the_oracle(frozen, skewed, instruction_set, monkeypatch, size, solve):
    if solve is exactly:
        monkeypatch.setattr(sweeps, "STEPS", 100)
        monkeypatch.setattr(sweeps, "LAST_RELAXATION", 1)
    given = {"vector_size": size, "epochs": 2, "prior_precision": 1.7}
    settings, items, sample, *weights = frozen([*skewed[:150], ["alone"]], **given)
    tables = sweeps.first_tables(settings, len(items))
    u, v = (plain(table, size) for table in tables)
    for epoch in sweeps.run_sweeps(settings, sample, *tables):
        u = naive_half_sweep(u, v, *weights, 1.7, solve)
        v = naive_half_sweep(v, u, *weights, 1.7, solve)
        assert epoch["elbo"] == pytest.approx(naive_elbo(u, v, *weights, 1.7), rel=1e-5)
    for table, (mean, variance) in zip(tables, (u, v), strict=True):
        np.testing.assert_allclose(plain(table, size)[0], mean, atol=3e-4)
        np.testing.assert_allclose(plain(table, size)[1], variance, rtol=3e-4)
        assert not table[:, :, size:].any()


@pytest.mark.parametrize("seed", range(8))
def test_the_elbo_never_falls(skewed, seed):
    rng = np.random.default_rng(seed)
    model = i2v.BayesianSkipGram(
        vector_size=int(rng.integers(1, 50)),
        negative=int(rng.integers(1, 6)),
        prior_precision=10 ** rng.uniform(-3, 0.5),
        epochs=30,
        seed=seed,
    ).fit(skewed[: rng.integers(500, 3000)])
    elbo = np.array([epoch["elbo"] for epoch in model.history])
    assert (np.diff(elbo) > 1e-7 * elbo[1:]).all() and elbo[-1] > elbo[0]  # apart from float32's rounding


def test_posterior_means_agree_with_mcmc(frozen, shelves):
    """The true posterior is the same for (u, v) and (-u, -v), so the chains start on the model's side."""
    sessions, given = shelves(40, 2, 3, 4), {"vector_size": 1, "epochs": 300, "sample": 0, "negative": 1}
    settings, _, _, positive, negative = frozen(sessions, **given)
    model = i2v.BayesianSkipGram(**given).fit(sessions)
    ours = np.array([model.vectors[:, 0], model.context_vectors[:, 0]], np.float64)

    def log_density(own, other):  # (chains, rows): the rows of a table are independent, given the other
        scores = own[:, :, None] * other[:, None, :]
        fit = positive * np.logaddexp(0, -scores) + negative * np.logaddexp(0, scores)
        return -fit.sum(axis=2) - settings.prior_precision * own**2 / 2

    rng, draws = np.random.default_rng(0), []
    state = np.repeat(np.sign(ours)[:, None], 64, axis=1)
    for step in range(2400):
        own, other = state[step % 2], state[1 - step % 2]
        proposal = own + 0.4 * rng.standard_normal(own.shape)
        accepted = np.log(rng.random(own.shape)) < log_density(proposal, other) - log_density(own, other)
        own[accepted] = proposal[accepted]
        draws.append(state.mean(axis=1))
    true = np.mean(draws[400:], axis=0)
    assert abs(true).min() > 0.3
    np.testing.assert_allclose(ours, true, rtol=0.08)


def test_arrays_are_checked_before_c_sees_them(frozen, skewed):
    settings, items, sample, _, _ = frozen(skewed[:50])
    own, other = sweeps.first_tables(settings, len(items))
    sums = np.zeros(len(items))
    for tables, size in [((own[1:], other), 40), ((own, other[:, :, :8].copy()), 8), ((own, other), 41)]:
        with pytest.raises(ValueError, match="expected"):
            sample.parts[0].update(*tables, size, 1, 1, 1, sums, sums, 1, b"baseline")

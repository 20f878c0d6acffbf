"""The second paper's sparse autoencoder."""

from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
import scipy.special
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from bearingjax.heads import scg


def objective(
    weights: dict[str, jax.Array], data: jax.Array, l2: float, sparsity: float, strength: float
) -> jax.Array:
    """Squared error summed over features, plus l2 · ½ Σw², plus the sparsity's KL divergence.

    The encoder sees centred data. That only redefines its bias, but with thousands of positive
    inputs it is what keeps the first steps from saturating every unit and losing the classes.
    """
    codes = jax.nn.sigmoid((data - data.mean(0)) @ weights["encoder"] + weights["code_bias"])
    rebuilt = jax.nn.sigmoid(codes @ weights["decoder"] + weights["output_bias"])
    active = codes.mean(0) * (1 - 2e-6) + 1e-6
    divergence = sparsity * jnp.log(sparsity / active)
    divergence += (1 - sparsity) * jnp.log((1 - sparsity) / (1 - active))
    decay = jnp.sum(weights["encoder"] ** 2) + jnp.sum(weights["decoder"] ** 2)
    return jnp.sum((rebuilt - data) ** 2) / len(data) + l2 / 2 * decay + strength * divergence.sum()


@jax.jit
def _train(
    weights: dict, data: jax.Array, iterations: int, *terms: float
) -> tuple[dict, jax.Array]:
    with jax.default_matmul_precision("highest"):
        return scg.minimise(lambda at: objective(at, data, *terms), weights, iterations)


class SparseAutoencoder(TransformerMixin, BaseEstimator):
    """Logistic codes of features that are scaled to 0..1 by their training range.

    It is trained on the full batch by scaled conjugate gradient.
    """

    def __init__(
        self,
        n_components: int = 100,
        *,
        max_iter: int = 2500,
        l2: float = 1e-3,
        sparsity: float = 0.05,
        sparsity_weight: float = 1.0,
        random_state: int | None = 0,
    ) -> None:
        self.n_components = n_components
        self.max_iter = max_iter
        self.l2 = l2
        self.sparsity = sparsity
        self.sparsity_weight = sparsity_weight
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        X = validate_data(self, X, dtype=np.float64)
        span = np.where(np.ptp(X, axis=0) > 0, np.ptp(X, axis=0), 1.0)
        data = (X - X.min(0)) / span
        rng = check_random_state(self.random_state)
        shape = (X.shape[1], self.n_components)
        bound = np.sqrt(6 / sum(shape))
        start = {
            "encoder": rng.uniform(-bound, bound, shape),
            "decoder": rng.uniform(-bound, bound, shape[::-1]),
            "code_bias": np.full(self.n_components, scipy.special.logit(self.sparsity)),
            "output_bias": scipy.special.logit(data.mean(0).clip(0.01, 0.99)),
        }
        weights, loss = _train(
            *jax.tree.map(lambda array: array.astype(np.float32), (start, data)),
            self.max_iter,
            self.l2,
            self.sparsity,
            self.sparsity_weight,
        )
        self.coef_ = np.asarray(weights["encoder"]) / span[:, None]
        self.intercept_ = np.asarray(weights["code_bias"]) - X.mean(0) @ self.coef_
        self.loss_, self.n_iter_ = float(loss), self.max_iter
        return self

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, reset=False)
        return np.asarray(scipy.special.expit(X @ self.coef_ + self.intercept_))

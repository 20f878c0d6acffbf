import jax
import jax.numpy as jnp
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from bearingjax.heads import (
    LinearSVM,
    Logistic,
    SparseAutoencoder,
    autoencoder,
    load_head,
    save_head,
    scg,
)


def features(classes=3, size=600):
    """Many positive features, few of which tell the class: what saturates a plain autoencoder."""
    rng, labels = np.random.default_rng(0), np.arange(90) % classes
    centres = rng.normal(size=(classes, size)) * (rng.random(size) < 0.2)
    return 50 + centres[labels] + rng.normal(0, 0.4, (90, size)), np.array(list("abc"))[labels]


@pytest.mark.parametrize("classes", [2, 3])
def test_the_svm_is_a_hinge_svm_on_standardised_features(classes):
    x, y = features(classes)
    theirs = make_pipeline(StandardScaler(), LinearSVC(loss="hinge", random_state=0)).fit(
        x[:60], y[:60]
    )
    ours = LinearSVM().fit(x[:60], y[:60])
    np.testing.assert_allclose(ours.decision_function(x), theirs.decision_function(x), atol=1e-3)
    np.testing.assert_array_equal(ours.predict(x), theirs.predict(x))


def test_the_autoencoder_keeps_the_classes_and_is_stored_without_pickle(tmp_path):
    x, y = features()
    head = make_pipeline(SparseAutoencoder(20, max_iter=60), LinearSVM())
    assert cross_val_score(head, x, y, cv=3).min() > 0.9
    fitted = clone(head).fit(x[:60], y[:60])
    assert 0.02 < fitted[0].transform(x).mean() < 0.2
    save_head(fitted, tmp_path / "head.npz")
    np.testing.assert_array_equal(
        load_head(tmp_path / "head.npz").predict_proba(x), fitted.predict_proba(x)
    )
    assert load_head(tmp_path / "head.npz").predict(x[:3]).tolist() == ["a", "b", "c"]


def test_the_autoencoder_s_loss_by_hand():
    weights = {"encoder": np.zeros((3, 2)), "decoder": np.full((2, 3), 2.0)}
    weights |= {"code_bias": np.zeros(2), "output_bias": np.full(3, -2.0)}
    divergence = 0.05 * np.log(0.1) + 0.95 * np.log(1.9)
    found = autoencoder.objective(weights, np.eye(3), 0.001, 0.05, 1.0)
    assert found == pytest.approx(3 * 0.25 + 0.001 * 12 + 2 * divergence, 1e-5)


def test_conjugate_gradients_solve_a_quadratic_in_as_many_steps_as_unknowns():
    matrix, target = jnp.diag(jnp.arange(1.0, 7)) + 0.5, jnp.arange(6.0)
    found, _ = jax.jit(lambda w: scg.minimise(lambda v: v @ matrix @ v / 2 - target @ v, w, 6))(
        jnp.zeros(6)
    )
    np.testing.assert_allclose(found, np.linalg.solve(matrix, target), atol=1e-3)


def test_conjugate_gradients_follow_rosenbrock_s_valley_and_then_stay():
    def valley(v):
        return (1 - v[0]) ** 2 + 100 * (v[1] - v[0] ** 2) ** 2

    found, _ = jax.jit(lambda w: scg.minimise(valley, w, 2500))(jnp.array([-1.2, 1.0]))
    np.testing.assert_allclose(found, 1, atol=1e-3)


@pytest.mark.parametrize("strength", [0.01, 1.0])
def test_logistic_regression_minimises_its_penalised_loss(strength):
    rng = np.random.default_rng(0)
    X = StandardScaler().fit_transform(rng.normal(size=(80, 4)))
    y = (X[:, 0] + rng.normal(size=80) > 0.5).astype(int)
    head = Logistic(strength, "balanced").fit(X, y)
    errors = (y - head.predict_proba(X)[:, 1]) * 40 / np.bincount(y)[y]
    np.testing.assert_allclose(head.coef_[0], strength * errors @ X, atol=0.02 * strength)

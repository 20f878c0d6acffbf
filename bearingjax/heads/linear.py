"""Linear classifiers on standardised features, whose whole state is three arrays."""

import warnings
from typing import Any, Self

import numpy as np
import scipy.special
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.utils.validation import check_is_fitted, validate_data


class _Linear(ClassifierMixin, BaseEstimator):
    def __init__(self, C: float = 1.0, class_weight: str | None = None) -> None:
        self.C = C
        self.class_weight = class_weight

    def _solve(self, X: np.ndarray, y: np.ndarray) -> Any:
        raise NotImplementedError

    def fit(self, X: Any, y: Any) -> Self:
        """Fits on `[example, feature]`. The standardisation is folded into the coefficients."""
        X, y = validate_data(self, X, y, dtype=np.float64)
        scaler = StandardScaler().fit(X)
        with warnings.catch_warnings():
            # On classes that overlap, the last digits converge slowly and change no answer.
            warnings.simplefilter("ignore", ConvergenceWarning)
            solver = self._solve(scaler.transform(X), y)
        self.classes_ = solver.classes_
        self.coef_ = solver.coef_ / scaler.scale_
        self.intercept_ = solver.intercept_ - self.coef_ @ scaler.mean_
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, reset=False)
        margins = X @ self.coef_.T + self.intercept_
        return np.asarray(margins[:, 0] if len(self.classes_) == 2 else margins)

    def predict_proba(self, X: Any) -> np.ndarray:
        margins = self.decision_function(X)
        both = np.c_[np.zeros(len(margins)), margins] if margins.ndim == 1 else margins
        return np.asarray(scipy.special.softmax(both, axis=1))

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(1)
        return np.asarray(self.classes_[best])


class LinearSVM(_Linear):
    """A hinge-loss SVM, one class against the rest.

    Its probabilities are a softmax of the margins: they rank well but are not calibrated.
    """

    def _solve(self, X: np.ndarray, y: np.ndarray) -> Any:
        return LinearSVC(
            C=self.C, loss="hinge", class_weight=self.class_weight, max_iter=5000, random_state=0
        ).fit(X, y)


class Logistic(_Linear):
    """Multinomial logistic regression."""

    def _solve(self, X: np.ndarray, y: np.ndarray) -> Any:
        # Weighting every example by C is the same as the argument, which scikit-learn is dropping.
        solver = LogisticRegression(class_weight=self.class_weight, max_iter=1000)
        return solver.fit(X, y, sample_weight=np.full(len(y), float(self.C)))

"""scikit-learn estimators on extracted features."""

from bearingjax.heads.autoencoder import SparseAutoencoder
from bearingjax.heads.linear import LinearSVM, Logistic
from bearingjax.heads.storage import load_head, save_head

__all__ = ["LinearSVM", "Logistic", "SparseAutoencoder", "load_head", "save_head"]

"""aeon's MiniRocket classifier, with its defaults."""

import numpy as np
from aeon.classification.convolution_based import MiniRocketClassifier

from experiments.benchmarks.adaptation import SEEDS, parts


def accuracies(tasks: list[tuple]) -> list[float]:
    found = []
    for train, _, test in (parts(*task) for task in tasks):
        models = (MiniRocketClassifier(random_state=seed, n_jobs=-1) for seed in range(SEEDS))
        found.append(100 * float(np.mean([model.fit(*train).score(*test) for model in models])))
    return found

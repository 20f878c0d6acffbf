"""WDCNN (Zhang et al., 2017) in PyTorch: a wide first kernel, then five small ones."""

import numpy as np
import torch
from torch import nn

from experiments.benchmarks.adaptation import SEEDS, Part, parts

EPOCHS = 40


def _accuracy(train: Part, validation: Part, test: Part, seed: int) -> float:
    torch.manual_seed(seed)
    layers: list[nn.Module] = []
    for filters, size, stride, pad in [
        (16, 64, 16, 24),
        (32, 3, 1, 1),
        (64, 3, 1, 1),
        (64, 3, 1, 1),
        (64, 3, 1, 0),
    ]:
        layers += [
            nn.LazyConv1d(filters, size, stride, pad),
            nn.BatchNorm1d(filters),
            nn.ReLU(),
            nn.MaxPool1d(2),
        ]
    model = nn.Sequential(
        *layers,
        nn.Flatten(),
        nn.LazyLinear(100),
        nn.ReLU(),
        nn.Linear(100, int(train[1].max()) + 1),
    )
    x, y = torch.tensor(train[0]), torch.tensor(train[1]).long()
    model(x[:2])
    optimizer = torch.optim.Adam(model.parameters(), 1e-3)

    def score(part: Part) -> float:
        with torch.no_grad():
            return float(np.mean(model.eval()(torch.tensor(part[0])).argmax(1).numpy() == part[1]))

    best, result = 0.0, 0.0
    for _ in range(EPOCHS):
        for rows in torch.randperm(len(x)).split(32):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model.train()(x[rows]), y[rows]).backward()
            optimizer.step()
        if (found := score(validation)) >= best:
            best, result = found, score(test)
    return result


def accuracies(tasks: list[tuple]) -> list[float]:
    every = (parts(*task) for task in tasks)
    return [
        100 * float(np.mean([_accuracy(*each, seed) for seed in range(SEEDS)])) for each in every
    ]

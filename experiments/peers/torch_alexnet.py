"""BVLC AlexNet in PyTorch, alone and between fCWT and scikit-learn."""

import numpy as np
import torch
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from torch import nn

from experiments.benchmarks import harness
from experiments.benchmarks.alexnet import TASKS
from experiments.benchmarks.harness import BATCH, CLASSES
from experiments.benchmarks.pipeline import time_pipeline
from experiments.peers import torch_tuning
from experiments.peers.torch_tuning import DEVICE

_UP_TO_FC6 = 17


class LocalResponse(nn.Module):
    """PyTorch's own layer is slower, and has no bfloat16 form on a CPU."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        squares = nn.functional.pad(x * x, (0, 0, 0, 0, 2, 2))
        total = sum(squares[:, at : at + x.shape[1]] for at in range(5))
        root = torch.rsqrt(torch.as_tensor(1 + 2e-5 * total))
        return x * root * root.sqrt()


def _model() -> nn.Sequential:
    def normalised() -> list[nn.Module]:
        return [nn.ReLU(), LocalResponse(), nn.MaxPool2d(3, 2)]

    model = nn.Sequential(
        *(nn.Conv2d(3, 96, 11, 4), *normalised()),
        *(nn.Conv2d(96, 256, 5, padding=2, groups=2), *normalised()),
        *(nn.Conv2d(256, 384, 3, padding=1), nn.ReLU()),
        *(nn.Conv2d(384, 384, 3, padding=1, groups=2), nn.ReLU()),
        *(nn.Conv2d(384, 256, 3, padding=1, groups=2), nn.ReLU(), nn.MaxPool2d(3, 2), nn.Flatten()),
        *(nn.Linear(9216, 4096), nn.ReLU(), nn.Dropout()),
        *(nn.Linear(4096, 4096), nn.ReLU(), nn.Dropout(), nn.Linear(4096, CLASSES)),
    )
    return model.to(DEVICE, memory_format=torch.channels_last)  # type: ignore[call-overload,no-any-return,unused-ignore]


def _input(images: np.ndarray) -> torch.Tensor:
    return (torch.from_numpy(images).flip(-1) - torch.tensor([104.0, 117.0, 123.0])).permute(
        0, 3, 1, 2
    )


def times() -> dict[str, float]:
    images, model = harness.images(BATCH), _model()
    call = torch_tuning.for_inference(_model(), _input(images))
    sgd = torch.optim.SGD(model.parameters(), 1e-7, 0.9, weight_decay=1e-4, fused=True)
    features = harness.milliseconds(lambda: call(_input(images)))
    return dict(
        zip(
            TASKS,
            (features, torch_tuning.step_ms(model, sgd, _input(images).to(DEVICE))),
            strict=True,
        )
    )


def pipeline() -> dict[str, float]:
    from experiments.peers.fcwt_image import image

    call = torch_tuning.for_inference(_model()[:_UP_TO_FC6], _input(harness.images(BATCH)))

    def features(signals: np.ndarray) -> np.ndarray:
        batches = _input(np.stack([image(signal) for signal in signals])).split(BATCH)
        return np.asarray(torch.cat([call(batch) for batch in batches]))

    return time_pipeline(
        features, lambda: make_pipeline(StandardScaler(), LinearSVC(loss="hinge", max_iter=5000))
    )

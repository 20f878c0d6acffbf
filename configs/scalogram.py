"""The second paper: scalograms through an ImageNet network, then five classifiers.

python -m experiments.main --config=configs/scalogram.py --config.model.name=resnet18
"""

import math

from ml_collections import ConfigDict

from bearingjax.studies.defaults import default_config


def get_config(preset: str = "") -> ConfigDict:
    paper = preset == "paper"
    config = default_config("scalogram", preset)
    config.model.update({"name": "alexnet", "weights": ""})
    del config.data.source, config.data.window, config.data.stride, config.data.scaling
    del config.data.validation_share, config.train.keep, config.train.shift
    config.data.conditions = ()
    config.data.test_share = 0.25
    config.train.epochs = 50 if paper else 3
    config.train.batch_size = 128 if paper else 16
    config.train.learning_rate = 1e-3 if paper else 1e-4
    config.train.l2 = 5e-5  # A weight decay of 1e-4.
    config.scalogram = {
        "signal": "vibration",
        "turns": 2.0,
        "seconds": 1.0,
        "faults": (),
        "classifiers": ("cnn", "svm", "sae_svm", "envelope"),
        "noise_db": (math.inf, 0.0, -3.0, -10.0) if paper else (math.inf, -10.0),
        "train_shares": (0.75, 0.5, 0.25) if paper else (0.75,),
        "svm_c": (1.0,) if paper else (1e-4, 1e-3, 1e-2, 1.0),
        # The default recipe's caps keep it to minutes on a CPU. 0 lifts a cap on images.
        "max_images": 0 if paper else 480,
        "cnn_max_images": 0 if paper else 96,
        "autoencoder_iterations": 2500 if paper else 150,
        # Few steps cannot train a new last layer, so it starts from a fit to the features.
        "fitted_start": not paper,
    }
    return config.lock()

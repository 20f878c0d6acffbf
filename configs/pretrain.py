"""Trains the network behind `bearingjax diagnose`, on simulated machines and nothing else.

python -m experiments.main --config=configs/pretrain.py
"""

from ml_collections import ConfigDict

from bearingjax.studies.defaults import default_config


def get_config(preset: str = "") -> ConfigDict:
    config = default_config("pretrain", preset, presets=())
    del config.data, config.model, config.repeats, config.checkpoint.models
    config.pretrain = {"machines": 36_000, "validation_machines": 2000, "test_machines": 2000}
    config.train = {"epochs": 8, "batch_size": 32, "learning_rate": 3e-3, "l2": 1e-5}
    return config.lock()

"""Training on more data than a cap on memory allows. All is read, and a sample trained on."""

import resource

from experiments.benchmarks import harness, training

CAP_MB = 1800
_SMALL_NETWORK = {
    "train.epochs": 1,
    "data.window": 1024,
    "data.stride": 64_000,
    "data.memory_mb": 64,
}


def capped(recordings: int) -> tuple[float, int]:
    resource.setrlimit(resource.RLIMIT_DATA, (CAP_MB << 20, CAP_MB << 20))
    return training.train(recordings, _SMALL_NETWORK)


def main(options: harness.Options) -> None:
    rows = [
        [
            count * 3 * 256_000 * 4 >> 20,
            CAP_MB,
            *harness.isolated("benchmarks.memory.capped", count),
        ]
        for count in (232, 2320)
    ]
    harness.table(["data, MB", "cap, MB", "seconds", "peak MB"], rows)

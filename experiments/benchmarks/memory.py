"""Peak memory as the data grows past it. Every recording is read, and a sample of it trained on."""

from experiments.benchmarks import harness

_SMALL_NETWORK = {
    "train.epochs": 1,
    "data.window": 1024,
    "data.stride": 64_000,
    "data.memory_mb": 64,
}


def main(options: harness.Options) -> None:
    rows = []
    for recordings in (232, 2320):
        seconds, peak = harness.isolated("benchmarks.training.train", recordings, _SMALL_NETWORK)
        rows.append([recordings * 3 * 256_000 * 4 >> 20, seconds, peak])
    harness.table(["data, MB", "seconds", "peak MB"], rows)

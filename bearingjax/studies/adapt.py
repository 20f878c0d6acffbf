"""Four ways to a new condition, a sensor ablation and explanations."""

import dataclasses
import math

import numpy as np
from ml_collections import ConfigDict

from bearingjax.data import splits
from bearingjax.data.recording import Catalogue
from bearingjax.data.splits import Split, WindowSet
from bearingjax.evaluation import attribution, metrics, report
from bearingjax.evaluation.page import Section
from bearingjax.studies import inputs, protocols
from bearingjax.studies.context import Job, Study
from bearingjax.studies.networks import Network, Trainer
from bearingjax.studies.run_folder import RunFolder
from bearingjax.training import inference, loop
from bearingjax.training.examples import Arrays

WINDOW_SECONDS, STRIDES_A_WINDOW = 0.5, 5


def run(config: ConfigDict, folder: RunFolder, catalogue: Catalogue | None) -> None:
    options = config.adapt
    catalogue = catalogue or inputs.open_motor_data(
        config, seconds=3, telling_currents=options.telling_currents
    )
    if options.protocol and not config.data.targets:
        catalogue = inputs.source_only(config, catalogue)
    data = inputs.load_conditions(config, catalogue)
    # Half a second, or less if the validation stretch of the shortest recording cannot hold that.
    share = min(config.data.test_share, config.data.validation_share)
    kind = splits.choose_kind(data, config.data.split)
    whole = not options.protocol and splits.spares_validation(data, kind)
    fits = int(min(data.store.lengths) * (1.0 if whole else share)) - 1
    inputs.fill(config.data, window=max(min(int(WINDOW_SECONDS * data.rate_hz), fits), 256))
    inputs.fill(config.data, stride=config.data.window // STRIDES_A_WINDOW)
    if options.protocol:
        return protocols.run(config, data, folder)
    seeds = range(config.seed, config.seed + config.repeats)
    divisions = [
        splits.make_split(data, config.data.split, inputs.cut(config), seed) for seed in seeds
    ]
    study = Study(config, data, folder)
    trainer, name, explanation = Trainer(study), config.data.source, []
    for seed, split in zip(seeds, divisions, strict=True):
        study.save_split(f"seed{seed}", split)
        job, own = Job("source", name, name, seed), split.of_condition(data, name)
        if study.is_done(job):
            source = trainer.stored(job)
        else:
            source = trainer.train(job, trainer.fresh(seed), own, trainer.by_steps(seed, own))
        for target in config.data.targets:
            _adapt(
                trainer, source, own, split.of_condition(data, target), Job("", name, target, seed)
            )
        if options.ablation and len(data.channels) > 1:
            _ablate(study, own, job)
        if seed == config.seed and options.explained:
            explanation = [_explain(trainer, source, own)]
    results = study.evaluations
    sections = [report.scores(results), report.costs(results, folder.run["device"]), *explanation]
    return study.report(f"Adaptation from {name}", sections + report.details(results))


def _adapt(trainer: Trainer, source: Network, own: Split, target: Split, where: Job) -> None:
    study, nothing = trainer.study, target.validation[np.zeros(0, int)]
    for variant in ("none", "unlabelled", "few_shot", "tuned"):
        job = dataclasses.replace(where, variant=variant)
        if variant not in study.config.adapt.variants or study.is_done(
            job, has_model=variant != "none"
        ):
            continue
        if variant == "none":
            study.record(job, target.kind, trainer.outcome(source, target.test))
        elif variant == "tuned":
            trainer.train(job, source.params, target, trainer.by_steps(job.seed, target))
        elif variant == "few_shot":
            shots = few_shots(target.train, study.data.labels, study.config.adapt.shots, job.seed)
            fit = _jointly(
                trainer,
                job.name,
                source,
                own.train,
                shots,
                study.data.labels[shots.recording],
                job.seed,
            )
            seen = target._replace(train=shots, validation=nothing)
            trainer.conclude(job, Network(fit.params, source.scaling), seen, fit)
        else:
            fit = _self_train(trainer, job, source, own.train, target.train)
            seen = target._replace(validation=nothing)
            trainer.conclude(job, Network(fit.params, source.scaling), seen, fit)


def few_shots(windows: WindowSet, labels: np.ndarray, shots: int, seed: int) -> WindowSet:
    """`shots` random windows a class, from as many of its recordings as there are shots."""
    spread = windows[splits.spread_order(windows, seed)]
    own = labels[spread.recording]
    return spread[
        np.concatenate([np.flatnonzero(own == label)[:shots] for label in np.unique(own)])
    ]


def _self_train(
    trainer: Trainer, job: Job, source: Network, own: WindowSet, pool: WindowSet
) -> loop.Fit:
    """Labels the target's training recordings by the source model, and trains on them.

    A recording has one label, so its windows vote, and the sure ones correct the rest.
    """
    shares = trainer.outcome(source, pool).probabilities
    recordings, votes = metrics.pooled(shares, pool.recording)
    guesses = votes.argmax(-1)[np.searchsorted(recordings, pool.recording)]
    return _jointly(trainer, job.name, source, own, pool, guesses, job.seed)


def _jointly(
    trainer: Trainer,
    name: str,
    start: Network,
    own: WindowSet,
    new: WindowSet,
    labels: np.ndarray,
    seed: int,
) -> loop.Fit:
    """Trains on the source's windows and the target's together, the latter filling half a batch."""
    rows = np.resize(np.arange(len(new)), math.ceil(len(own) / len(new)) * len(new))
    both = Split("", own + new[rows], new[:0], new[:0])
    every = np.r_[trainer.data.labels[own.recording], labels[rows]]
    return trainer.fit(name, start, both, trainer.by_steps(seed, both), labels=every)


def _ablate(study: Study, own: Split, source: Job) -> None:
    for index, sensor in enumerate(study.data.channels):
        job = dataclasses.replace(source, variant=f"only_{sensor}", minor=True)
        if not study.is_done(job):
            alone = Trainer(study, slice(index, index + 1))
            alone.train(job, alone.fresh(job.seed), own, alone.by_steps(job.seed, own))


def _explain(trainer: Trainer, network: Network, own: Split) -> Section:
    data, count = trainer.data, trainer.config.adapt.explained
    shown = few_shots(own.test, data.labels, count, trainer.config.seed)
    examples = trainer.examples(shown, network.scaling)
    windows, cues = map(np.asarray, examples.stage(np.arange(len(shown)))[0])
    found = {}
    for label in np.unique(examples.labels):
        others = windows[examples.labels == (0 if label else -1)]
        others = others if len(others) else windows[examples.labels != label]
        parts = []
        for number, row in enumerate(
            np.flatnonzero(examples.labels == label) if len(others) else ()
        ):

            def logits(batch: np.ndarray, cue: np.ndarray = cues[row]) -> np.ndarray:
                arrays = (batch, np.tile(cue, (len(batch), 1)))
                return inference.outputs(
                    trainer.model, network.params, Arrays(arrays, np.zeros(len(batch)))
                )

            parts.append(
                attribution.explain(logits, windows[row], others[number % len(others)], label)
            )
        if parts:
            found[data.classes[label]] = parts
    mark = report.provenance(trainer.study.evaluations)
    return attribution.section(
        found, data.channels, trainer.window / data.rate_hz, data.rate_hz, mark
    )

"""advtext, through the objects that its training loop and `evaluate` use."""

import dataclasses
from pathlib import Path
from typing import Any

from workload import AWD, Job, measure, product_rate

from advtext.data.corpus import Corpus, Documents
from advtext.settings import ClassifierSettings, PretrainSettings, TrainingSettings
from advtext.training.runtime import start_tensorflow

start_tensorflow()
import tensorflow as tf  # noqa: E402

from advtext.training.distribution import Devices, find_devices  # noqa: E402
from advtext.training.scoring import Scorer  # noqa: E402
from advtext.training.step import TrainingStep, compiled  # noqa: E402
from advtext.training.tasks import Task, make_task  # noqa: E402


def settings_for(job: Job, **changes: Any) -> TrainingSettings:
    if job.kind == AWD:
        dropouts = ("vocab", "recurrent", "lstm_hidden", "lstm_out", "cl_hidden")
        changes |= {f"keep_prob_{name}": job.keep for name in dropouts}
        changes |= {"rnn_num_layers": 3, "tie_embeddings": True, "normalize_embeddings": False}
        changes |= {"pooling": "last,max,mean", "cl_hidden_size": 50, "cl_batch_norm": True}
        changes |= {"bptt_steps": job.chunk, "activation_coeff": 2.0, "temporal_coeff": 1.0}
    common = TrainingSettings(
        data_dir=job.data_dir,
        train_dir="unused",
        num_classes=2,
        embedding_dims=job.embedding,
        rnn_cell_size=job.width,
        batch_size=job.batch_size,
        num_timesteps=job.window,
        keep_prob_emb=job.keep,
        learning_rate=job.learning_rate,
        learning_rate_decay_factor=job.decay,
        **changes,
    )
    if job.kind == "lm":
        return PretrainSettings(**dataclasses.asdict(common), num_candidate_samples=job.candidates)
    return ClassifierSettings(
        **dataclasses.asdict(common),
        adv_training_method=job.kind if job.kind in ("at", "vat") else "none",
        perturb_norm_length=job.epsilon,
        small_constant_for_finite_diff=job.probe,
    )


def build(job: Job, devices: Devices, **changes: Any) -> tuple[Task, TrainingStep]:
    settings = settings_for(job, **changes)
    with devices.strategy.scope():
        task = make_task(settings, Corpus(Path(job.data_dir)), devices.shards)
        for name, value in job.initial_weights().items():
            task.model.named_weights()[name].assign(value)
        return task, TrainingStep(settings, task, devices)


def documents_of(job: Job) -> Documents:
    """All that the job's timed steps hold."""
    texts = [text for terms in job.batches[1:] for text in terms[0]["texts"]]
    return Documents.unlabelled(texts, len(job.counts) - 1)


def time_job(job: Job, variant: str) -> dict[str, float]:
    task, step = build(job, find_devices(job.batch_size, job.width), precision=variant)
    if job.kind != "inference":
        return measure(step, job.steps, job.batch_size)
    scorer, documents = Scorer(task.model, job.batch_size), documents_of(job)
    return measure(lambda _: scorer.log_probabilities(documents), 1, len(documents))


def time_product(size: int) -> dict[str, float]:
    matrix, multiply = tf.random.normal([size, size]), compiled(tf.matmul)
    return product_rate(lambda: float(multiply(matrix, matrix)[0, 0]), size)

"""The one training loop."""

import contextlib
import dataclasses
import math
import signal
import threading
import time
from collections.abc import Iterator

import tensorflow as tf

from advtext.data.corpus import Corpus, Documents
from advtext.data.selection import labelled_documents
from advtext.errors import UserError
from advtext.models.ngrams import NgramModel
from advtext.models.word_vectors import as_embedding
from advtext.settings import ClassifierSettings, TrainingSettings
from advtext.training.distribution import find_devices
from advtext.training.reporter import Reporter
from advtext.training.run_folder import Progress, RunFolder
from advtext.training.scoring import Scorer
from advtext.training.self_training import with_teachers_labels
from advtext.training.start import Start
from advtext.training.step import TrainingStep
from advtext.training.tasks import make_task
from advtext.training.transfer import for_vocabulary
from advtext.training.validation import Validation


def train(
    settings: TrainingSettings, corpus: Corpus, run: RunFolder, start: Start, is_chief: bool, started: float
) -> None:
    """Trains to the last step or minute, from the run's checkpoint if it has one. Only the chief writes.

    `started` is the reading of `time.monotonic` at which the run's clock stood at zero.
    """
    devices = find_devices(settings.batch_size, settings.rnn_cell_size)
    labelled, ngrams = labelled_documents(settings, corpus), None
    if isinstance(settings, ClassifierSettings):
        if start.teacher:
            labelled = with_teachers_labels(settings, corpus, start.teacher)
        if settings.ngram_order and is_chief:
            ngrams = _ngram_model(settings, labelled, run)
    with devices.strategy.scope():
        task = make_task(settings, corpus, devices.shards, labelled)
        training_step = TrainingStep(settings, task, devices)
    variables = training_step.optimizer.variables()
    progress = Progress(class_weights=start.class_weights)
    if run.has_checkpoint():
        progress = run.restore(variables)
        print(f"Resuming {run.path} at step {progress.step:,}.")
    elif start.pretrained:  # Its raw weights, not their averages, as in the release.
        arrays = for_vocabulary(start.pretrained, corpus.vocabulary)
        for model in (task.model, task.averaged):
            start.pretrained.assign(model.pretrained_weights(), arrays)
    elif start.vectors is not None:
        for model in (task.model, task.averaged):
            model.encoder.embedding.table.assign(
                as_embedding(start.vectors, corpus.vocabulary.counts, settings.seed)
            )
    if not devices.all_agree(progress.step):
        raise UserError(f"The workers found different checkpoints. They must all share {run.path}.")

    validation = Validation(settings, corpus, Scorer(task.averaged, ngrams=ngrams))
    deadline = started + 60 * (settings.max_minutes or math.inf)
    reporter = Reporter(run.path, settings.max_steps, deadline, task.rows) if is_chief else None
    saved_at, finished = time.monotonic(), False
    with _deferred_interrupts() as interrupted:
        while not finished:
            try:
                losses = training_step(progress.step)
                late = time.monotonic() >= deadline
                late = bool(settings.max_minutes) and devices.all_agree(int(late)) and late
            except (tf.errors.UnavailableError, tf.errors.AbortedError, tf.errors.CancelledError):
                raise UserError("A worker was lost. Start all workers again to resume.") from None
            progress.step += 1
            if not all(map(math.isfinite, losses.values())):
                raise _diverged(run, progress.step)
            finished, stopping = late or progress.step == settings.max_steps, interrupted.is_set()
            if reporter:
                reporter.trained(progress.step, losses)
                is_best = False
                if validation.is_possible and (finished or progress.step % settings.validate_steps == 0):
                    reporter.validated(progress.step, validation.record(progress))
                    is_best = validation.is_to_be_kept(progress)
                if finished or stopping or is_best or time.monotonic() - saved_at >= settings.checkpoint_secs:
                    if not all(tf.reduce_all(tf.math.is_finite(each)) for each in variables.values()):
                        raise _diverged(run, progress.step)
                    progress.seconds = time.monotonic() - started
                    if is_best:  # First, so that a crash cannot leave the run ahead of its copy.
                        run.keep_as_best(variables, progress)
                    run.save(variables, progress)
                    saved_at = time.monotonic()
            if stopping and not finished:
                print(f"Stopped at step {progress.step:,}. Run the same command to resume.")
                raise KeyboardInterrupt
    print(f"Finished {run.path} at step {progress.step:,}.")


def _ngram_model(settings: ClassifierSettings, labelled: Documents, run: RunFolder) -> NgramModel:
    if run.has_checkpoint() and (arrays := run.ngrams()):
        return NgramModel(**arrays)
    model = NgramModel.fit(labelled, settings.num_classes, settings.ngram_order)
    run.save_ngrams(dataclasses.asdict(model))
    return model


def _diverged(run: RunFolder, step: int) -> UserError:
    kept = (
        f"The checkpoint of step {run.progress().step:,} is kept."
        if run.has_checkpoint()
        else "Nothing was saved."
    )
    return UserError(
        f"The loss or the weights are not finite at step {step:,}. {kept} "
        "Try a lower --learning_rate in a new --train_dir."
    )


@contextlib.contextmanager
def _deferred_interrupts() -> Iterator[threading.Event]:
    """Turns the first Ctrl-C or SIGTERM into an event, so that the step can finish and be saved."""
    event = threading.Event()
    signals = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()

    def note(*_: object) -> None:
        if event.is_set():
            raise KeyboardInterrupt
        event.set()

    handlers = {number: signal.signal(number, note) for number in signals}
    try:
        yield event
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)

"""One training step, as a few programs that XLA compiles for the CPU or the GPU.

    the embedding's moments -> the gradients of each term on each shard -> the update

The shards of a term run side by side, and share one compiled program.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from advtext.models.objectives import Losses
from advtext.settings import TrainingSettings
from advtext.training.distribution import Devices
from advtext.training.optimizer import Optimizer
from advtext.training.tasks import Task, Term

compiled = functools.partial(tf.function, jit_compile=True, autograph=False)


def as_tensors(arrays: Any) -> Any:
    return tf.nest.map_structure(lambda each: each if each is None else tf.constant(each), arrays)


class Part(NamedTuple):
    """One shard's contribution to a step. Tables have sparse gradients: the rows that were looked up."""

    gradients: dict[str, tf.Tensor | tf.IndexedSlices]
    moments_gradient: tf.Tensor
    losses: Losses


class TrainingStep:
    """Create it within the scope of the strategy of `devices`, like the task."""

    def __init__(self, settings: TrainingSettings, task: Task, devices: Devices) -> None:
        self._task, self._devices = task, devices
        self._embedding = task.model.encoder.embedding
        self.optimizer = Optimizer(settings, task.model.named_weights(), task.averaged.named_weights())
        self.moments = compiled(self._embedding.moments)
        self.differentiate = [compiled(functools.partial(self._differentiate, term)) for term in task.terms]
        self.combine = compiled(self._combine)
        self.update = compiled(self._update)
        self._apply = compiled(self.optimizer.apply)
        self._run = tf.function(self._on_all_replicas, autograph=False)

    def __call__(self, step: int) -> dict[str, float]:
        """Makes update number `step`, counted from 0. Returns its losses and the gradient's norm."""
        inputs = self._devices.strategy.experimental_distribute_values_from_function(
            lambda context: self.inputs(step, context.replica_id_in_sync_group)
        )
        return {name: float(value) for name, value in self._run(inputs, tf.constant(step)).items()}

    def inputs(self, step: int, replica: int = 0) -> list[list[Any]]:
        """By term, then by shard."""
        return [as_tensors(term.draw(step, self._devices.shards_of(replica))) for term in self._task.terms]

    def _on_all_replicas(self, inputs: Any, step: tf.Tensor) -> Losses:
        strategy = self._devices.strategy
        results: Losses = strategy.experimental_local_results(strategy.run(self.on_replica, (inputs, step)))[
            0
        ]
        return results

    def on_replica(self, inputs: list[list[Any]], step: tf.Tensor) -> Losses:
        moments = self.moments()
        parts: list[Part] = []
        # One term after the other and the largest first, so that they can use the same memory.
        for differentiate, shards in zip(self.differentiate[::-1], inputs[::-1], strict=True):
            with tf.control_dependencies([part.moments_gradient for part in parts]):
                parts += [differentiate(shard, moments, step) for shard in shards]
        if self._devices.strategy.num_replicas_in_sync == 1:
            results: Losses = self.update(parts, step)
            return results
        gradients, losses = tf.distribute.get_replica_context().all_reduce("SUM", self.combine(parts))
        return {**losses, "gradient_norm": self._apply(gradients, step)}

    def _differentiate(self, term: Term, inputs: Any, moments: tf.Tensor, step: tf.Tensor) -> Part:
        with tf.GradientTape() as tape:
            tape.watch(moments)
            loss, losses = term.loss(inputs, moments, step)
        gradients, moments_gradient = tape.gradient(
            loss, (dict(self.optimizer.trained), moments), unconnected_gradients="zero"
        )
        return Part(gradients, moments_gradient, losses)

    def _combine(self, parts: Sequence[Part]) -> tuple[dict[str, tf.Tensor], Losses]:
        """Dense gradients and losses, summed over the parts."""
        gradients = {name: tf.zeros(weight.shape) for name, weight in self.optimizer.trained.items()}
        if self._task.model.encoder.uses_moments():
            with tf.GradientTape() as tape:
                moments = self._embedding.moments()
            upstream = tf.add_n([part.moments_gradient for part in parts])
            gradients["embedding"] = tape.gradient(moments, self.optimizer.weights["embedding"], upstream)
        losses: Losses = {}
        for part in parts:
            for name, piece in part.gradients.items():
                if isinstance(piece, tf.IndexedSlices):
                    gradients[name] = tf.tensor_scatter_nd_add(
                        gradients[name], piece.indices[:, None], piece.values
                    )
                else:
                    gradients[name] += piece
            losses |= {name: losses.get(name, 0.0) + loss for name, loss in part.losses.items()}
        return gradients, losses

    def _update(self, parts: Sequence[Part], step: tf.Tensor) -> Losses:
        gradients, losses = self._combine(parts)
        return {**losses, "gradient_norm": self.optimizer.apply(gradients, step)}

"""The one LSTM: the release's cell over packed lanes, with a hand-written backward pass.

Only the product with the previous output has to wait for the previous step. The inputs' projection is one
large product before the loop. Going back, all gradients but the state's are products over a stretch of
steps: long enough to run at full speed, and short enough to need little memory.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from advtext.layers.products import materialized, product, transposed

_MAX_STRETCH = 64


class State(NamedTuple):
    output: tf.Tensor
    cell: tf.Tensor


class _Kernel(NamedTuple):
    of_inputs: tf.Tensor
    of_outputs: tf.Tensor


Recurrence = Callable[[tf.Tensor, tf.Tensor, State], State]


class LSTM(keras.layers.Layer):
    """One kernel, input rows first. Gates: input, candidate, forget, output. No forget bias is added.

    With a `projection`, the recurrence reads the projected output (Sak et al. 2014). A state holds the
    output before it.
    """

    def __init__(
        self, input_width: int, width: int, seed: int | None = None, projection: int = 0, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.width, self._recurrent_rows = width, projection or width
        initializer = keras.initializers.GlorotUniform(seed)
        self.kernel = self.add_weight(
            name="kernel", shape=(input_width + self._recurrent_rows, 4 * width), initializer=initializer
        )
        self.bias = self.add_weight(name="bias", shape=(4 * width,), initializer="zeros")
        self.projection = None
        if projection:
            self.projection = self.add_weight(
                name="projection", shape=(width, projection), initializer=initializer
            )
        self.built = True

    def call(
        self,
        inputs: tf.Tensor,
        carry: tf.Tensor,
        initial: State,
        precision: str = "float32",
        dropout: tf.Tensor | None = None,
        cut: tf.Tensor | None = None,
    ) -> State:
        """The state after every step, each part [steps, lanes, width].

        Args:
            inputs: [steps, lanes, input width].
            carry: [steps, lanes], False where a lane starts afresh from the zero state.
            initial: each lane's state before the first step. No gradient goes to it, or through the cells.
            precision: of the factors of matrix products. Sums, gates and states are always float32.
            dropout: multiplies the kernel's recurrent rows.
            cut: [steps, lanes], True where the state comes in but no gradient goes back.
        """
        keep, initial = _keep(carry), State(*map(tf.stop_gradient, initial))
        flow = keep if cut is None else _keep(carry & ~cut)

        @tf.custom_gradient
        def recurrence(
            inputs: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor
        ) -> tuple[tuple[tf.Tensor, tf.Tensor], Callable[..., tuple[tf.Tensor, ...]]]:
            # Hidden from tapes, which would otherwise make the loops save all that they compute.
            inputs, kernel, bias = map(tf.stop_gradient, (inputs, kernel, bias))
            parts = self._split(kernel, precision)
            gates, states = _forward(inputs, parts, bias, keep, initial, save_gates=True)

            def gradient(d_outputs: tf.Tensor, _: tf.Tensor) -> tuple[tf.Tensor, ...]:
                d_outputs = tf.stop_gradient(d_outputs)
                return _backward(inputs, parts, keep, flow, initial, gates, states, d_outputs)

            return (states.output, states.cell), gradient

        outputs, cells = recurrence(inputs, self._effective_kernel(dropout), tf.convert_to_tensor(self.bias))
        return State(outputs, tf.stop_gradient(cells))

    def without_gradients(self, precision: str, dropout: tf.Tensor | None = None) -> Recurrence:
        """The same function for a loop over chunks: it splits the kernel once, and saves no gates."""
        parts = _Kernel(
            *materialized(*self._split(tf.stop_gradient(self._effective_kernel(dropout)), precision))
        )
        bias = tf.stop_gradient(self.bias)
        return lambda inputs, carry, initial: _forward(inputs, parts, bias, _keep(carry), initial, False)[1]

    def project(self, outputs: tf.Tensor) -> tf.Tensor:
        return outputs if self.projection is None else tf.tensordot(outputs, self.projection.value, 1)

    def _effective_kernel(self, dropout: tf.Tensor | None) -> tf.Tensor:
        """With dropout and the projection folded in, so that the loops need to know of neither."""
        kernel, rows = tf.convert_to_tensor(self.kernel), self._recurrent_rows
        if dropout is None and self.projection is None:
            return kernel
        recurrent = kernel[-rows:] if dropout is None else kernel[-rows:] * dropout
        recurrent = recurrent if self.projection is None else tf.matmul(self.projection, recurrent)
        return tf.concat([kernel[:-rows], recurrent], 0)

    def _split(self, kernel: tf.Tensor, precision: str) -> _Kernel:
        kernel = tf.cast(kernel, precision)
        return _Kernel(kernel[: -self.width], kernel[-self.width :])


def _keep(carry: tf.Tensor) -> tf.Tensor:
    return tf.cast(carry, tf.float32)[..., None]


def _rows(steps: tf.Tensor) -> tf.Tensor:
    return tf.reshape(steps, [-1, steps.shape[-1]])


def _buffer(count: int, *shape: int) -> tf.TensorArray:
    return tf.TensorArray(tf.float32, count, element_shape=shape)


def _forward(
    inputs: tf.Tensor, kernel: _Kernel, bias: tf.Tensor, keep: tf.Tensor, initial: State, save_gates: bool
) -> tuple[tf.Tensor, State]:
    (steps, lanes, _), width = inputs.shape, kernel.of_outputs.shape[0]
    # sigmoid(x) = tanh(x / 2) / 2 + 1 / 2, so one tanh serves all four gates.
    scale = tf.repeat([0.5, 1.0, 0.5, 0.5], width)

    def step(t: tf.Tensor, state: State, saved: list[tf.TensorArray]) -> tuple[Any, ...]:
        summed = saved[0].read(t) + product(state.output * keep[t], kernel.of_outputs) + bias
        gates = tf.tanh(summed * scale) * scale + (1 - scale)
        input_gate, candidate, forget, output_gate = tf.split(gates, 4, 1)
        cell = forget * state.cell * keep[t] + input_gate * candidate
        state = State(output_gate * tf.tanh(cell), cell)
        states = [array.write(t, value) for array, value in zip(saved[1:], state, strict=True)]
        return t + 1, state, [saved[0].write(t, gates) if save_gates else saved[0], *states]

    saved = [_buffer(steps, lanes, size) for size in (4 * width, width, width)]
    # The gates' buffer starts out with the inputs' projection, which each step reads and then overwrites.
    saved[0] = saved[0].unstack(tf.reshape(product(_rows(inputs), kernel.of_inputs), [steps, lanes, -1]))
    *_, saved = tf.while_loop(lambda t, *_: t < steps, step, (0, initial, saved))
    gates, outputs, cells = (array.stack() for array in saved)
    return gates, State(outputs, cells)


def _backward(
    inputs: tf.Tensor,
    kernel: _Kernel,
    keep: tf.Tensor,
    flow: tf.Tensor,
    initial: State,
    gates: tf.Tensor,
    states: State,
    d_outputs: tf.Tensor,
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Gradients of the inputs, the kernel and the bias. XLA drops those that nothing uses."""
    steps, lanes, input_width = inputs.shape
    stretches = -(-steps // _MAX_STRETCH)
    length = -(-steps // stretches)
    to_inputs, to_state = map(transposed, kernel)

    def before(t: tf.Tensor, first: tf.Tensor, rest: tf.Tensor) -> tf.Tensor:
        """The part of the state that the step or steps `t` start from."""
        earlier = tf.where((t == 0)[..., None, None], first, tf.gather(rest, tf.maximum(t - 1, 0)))
        return earlier * tf.gather(keep, t)

    def step(t: tf.Tensor, d_state: State, saved: tf.TensorArray) -> tuple[Any, ...]:
        # Copied out first: XLA's arithmetic is slow on slices of large buffers.
        gate_values, cell, cell_before, d_output, kept = materialized(
            gates[t], states.cell[t], before(t, initial.cell, states.cell), d_outputs[t], flow[t]
        )
        input_gate, candidate, forget, output_gate = tf.split(gate_values, 4, 1)
        squashed = tf.tanh(cell)
        d_output += d_state.output
        d_cell = d_state.cell + d_output * output_gate * (1 - squashed * squashed)
        d_gates = [
            d_cell * candidate * input_gate * (1 - input_gate),
            d_cell * input_gate * (1 - candidate * candidate),
            d_cell * cell_before * forget * (1 - forget),
            d_output * squashed * output_gate * (1 - output_gate),
        ]
        d_summed = tf.concat(d_gates, 1)
        d_state = State(product(d_summed, to_state) * kept, d_cell * forget * kept)
        return t - 1, d_state, saved.write(t % length, d_summed)

    def stretch(
        index: tf.Tensor, d_state: State, d_inputs: tf.TensorArray, d_kernel: tf.Tensor, d_bias: tf.Tensor
    ) -> tuple[Any, ...]:
        # The last stretch may reach past the end. Its rows of `d_summed` stay zero there.
        times = tf.minimum(index * length + tf.range(length), steps - 1)
        start = (times[-1], d_state, _buffer(length, *gates.shape[1:]))
        _, d_state, saved = tf.while_loop(lambda t, *_: t >= index * length, step, start)
        d_summed = _rows(saved.stack())
        factor = tf.cast(d_summed, to_state.dtype)
        joined = tf.concat([tf.gather(inputs, times), before(times, initial.output, states.output)], 2)
        return (
            index - 1,
            d_state,
            d_inputs.write(index, product(factor, to_inputs)),
            d_kernel + product(transposed(_rows(joined)), factor),
            d_bias + tf.reduce_sum(d_summed, 0),
        )

    start = (
        stretches - 1,
        State(*map(tf.zeros_like, initial)),
        _buffer(stretches, length * lanes, input_width),
    )
    sums = (tf.zeros([input_width + to_state.shape[1], gates.shape[2]]), tf.zeros(gates.shape[2]))
    *_, d_inputs, d_kernel, d_bias = tf.while_loop(lambda index, *_: index >= 0, stretch, (*start, *sums))
    return tf.reshape(d_inputs.stack(), [-1, lanes, input_width])[:steps], d_kernel, d_bias

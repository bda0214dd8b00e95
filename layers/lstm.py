"""The one LSTM: the release's cell over packed lanes, with a hand-written backward pass.

Only the product with the previous output has to wait for the previous step. The inputs' projection
and all gradients but the state's are each one large product outside the loop.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import tensorflow as tf


class State(NamedTuple):
    output: tf.Tensor
    cell: tf.Tensor


class LSTM(keras.layers.Layer):
    """One kernel, input rows first. Gates: input, candidate, forget, output. No forget bias is added."""

    def __init__(self, input_width: int, width: int, seed: int | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.width = width
        self.kernel = self.add_weight(
            name="kernel",
            shape=(input_width + width, 4 * width),
            initializer=keras.initializers.GlorotUniform(seed),
        )
        self.bias = self.add_weight(name="bias", shape=(4 * width,), initializer="zeros")
        self.built = True

    def call(self, inputs: tf.Tensor, carry: tf.Tensor, initial: State, precision: str = "float32") -> State:
        """The state after every step, each part [steps, lanes, width].

        Args:
            inputs: [steps, lanes, input width].
            carry: [steps, lanes], False where a lane starts afresh from the zero state.
            initial: each lane's state before the first step. No gradient goes to it, or through the cells.
            precision: of the factors of matrix products. Sums, gates and states are always float32.
        """
        keep = tf.cast(carry, tf.float32)[..., None]
        initial = State(*map(tf.stop_gradient, initial))

        @tf.custom_gradient
        def recurrence(
            inputs: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor
        ) -> tuple[tuple[tf.Tensor, tf.Tensor], Callable[..., tuple[tf.Tensor, ...]]]:
            # Hidden from tapes, which would otherwise make the loops save all that they compute.
            inputs, kernel, bias = map(tf.stop_gradient, (inputs, kernel, bias))
            inputs, kernel = tf.cast(inputs, precision), tf.cast(kernel, precision)
            gates, states = _forward(inputs, kernel, bias, keep, initial)

            def gradient(d_outputs: tf.Tensor, _: tf.Tensor) -> tuple[tf.Tensor, ...]:
                d_outputs = tf.stop_gradient(d_outputs)
                return _backward(inputs, kernel, keep, initial, gates, states, d_outputs)

            return (states.output, states.cell), gradient

        outputs, cells = recurrence(
            inputs, tf.convert_to_tensor(self.kernel), tf.convert_to_tensor(self.bias)
        )
        return State(outputs, tf.stop_gradient(cells))


def _product(left: tf.Tensor, right: tf.Tensor, **transposes: bool) -> tf.Tensor:
    """A float32 product of factors in the precision of `right`."""
    if right.dtype == tf.float32:
        return tf.matmul(left, right, **transposes)
    return tf.matmul(tf.cast(left, right.dtype), right, output_type=tf.float32, **transposes)


def _rows(steps: tf.Tensor) -> tf.Tensor:
    return tf.reshape(steps, [-1, steps.shape[-1]])


def _buffer(steps: int, shape: tf.TensorShape) -> tf.TensorArray:
    return tf.TensorArray(tf.float32, steps, element_shape=shape)


def _forward(
    inputs: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor, keep: tf.Tensor, initial: State
) -> tuple[tf.Tensor, State]:
    steps, lanes, input_width = inputs.shape
    width = kernel.shape[1] // 4
    projected = tf.reshape(_product(_rows(inputs), kernel[:input_width]), [steps, lanes, 4 * width])
    recurrent = kernel[input_width:]
    # sigmoid(x) = tanh(x / 2) / 2 + 1 / 2, so one tanh serves all four gates.
    scale = tf.repeat([0.5, 1.0, 0.5, 0.5], width)

    def step(t: tf.Tensor, state: State, saved: list[tf.TensorArray]) -> tuple[Any, ...]:
        summed = projected[t] + _product(state.output * keep[t], recurrent) + bias
        gates = tf.tanh(summed * scale) * scale + (1 - scale)
        input_gate, candidate, forget, output_gate = tf.split(gates, 4, 1)
        cell = forget * state.cell * keep[t] + input_gate * candidate
        state = State(output_gate * tf.tanh(cell), cell)
        return (
            t + 1,
            state,
            [array.write(t, value) for array, value in zip(saved, (gates, *state), strict=True)],
        )

    saved = [_buffer(steps, [lanes, size]) for size in (4 * width, width, width)]
    *_, saved = tf.while_loop(lambda t, *_: t < steps, step, (0, initial, saved))
    gates, outputs, cells = (array.stack() for array in saved)
    return gates, State(outputs, cells)


def _backward(
    inputs: tf.Tensor,
    kernel: tf.Tensor,
    keep: tf.Tensor,
    initial: State,
    gates: tf.Tensor,
    states: State,
    d_outputs: tf.Tensor,
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Gradients of the inputs, the kernel and the bias. XLA drops those that nothing uses."""
    steps, _, input_width = inputs.shape
    recurrent = tf.transpose(kernel[input_width:])
    before = State(
        *(tf.concat([first[None], rest[:-1]], 0) * keep for first, rest in zip(initial, states, strict=True))
    )

    def step(t: tf.Tensor, d_state: State, saved: tf.TensorArray) -> tuple[Any, ...]:
        input_gate, candidate, forget, output_gate = tf.split(gates[t], 4, 1)
        squashed = tf.tanh(states.cell[t])
        d_output = d_state.output + d_outputs[t]
        d_cell = d_state.cell + d_output * output_gate * (1 - squashed * squashed)
        d_gates = [
            d_cell * candidate * input_gate * (1 - input_gate),
            d_cell * input_gate * (1 - candidate * candidate),
            d_cell * before.cell[t] * forget * (1 - forget),
            d_output * squashed * output_gate * (1 - output_gate),
        ]
        d_summed = tf.concat(d_gates, 1)
        d_state = State(_product(d_summed, recurrent) * keep[t], d_cell * forget * keep[t])
        return t - 1, d_state, saved.write(t, d_summed)

    start = (steps - 1, State(*map(tf.zeros_like, initial)), _buffer(steps, gates.shape[1:]))
    *_, saved = tf.while_loop(lambda t, *_: t >= 0, step, start)
    d_summed = _rows(saved.stack())
    factor = tf.cast(d_summed, kernel.dtype)
    d_inputs = tf.reshape(_product(factor, kernel[:input_width], transpose_b=True), inputs.shape)
    d_kernel = tf.concat(
        [_product(_rows(each), factor, transpose_a=True) for each in (inputs, before.output)], 0
    )
    return d_inputs, d_kernel, tf.reduce_sum(d_summed, 0)

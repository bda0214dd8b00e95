"""The same model on PyTorch's nn.LSTM: oneDNN on a CPU, cuDNN on a GPU."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from with_torch_awd import AwdTrainer
from workload import AWD, Job, Padded, measure, pad, product_rate

torch.set_flush_denormal(True)  # Before any thread starts, so that all inherit it.


def scale(x: Tensor, length: float) -> Tensor:
    largest = x.abs().amax((1, 2), keepdim=True) + 1e-12
    return x * (length / (largest * ((x / largest).square().sum((1, 2), keepdim=True) + 1e-6).sqrt()))


class Trainer:
    def __init__(self, job: Job, to_window: bool, device: str = "cpu") -> None:
        self.job, self.to_window, self.device = job, to_window, device
        initial = {name: self.tensor(value) for name, value in job.initial_weights().items()}
        self.lstm: Any = torch.nn.LSTM(job.embedding, job.width, batch_first=True, device=device)
        order = np.arange(4 * job.width).reshape(4, -1)[[0, 2, 1, 3]].ravel()
        kernel, bias = (initial.pop(f"lstm/forward/0/{name}")[..., order] for name in ("kernel", "bias"))
        values = [kernel[: job.embedding].T, kernel[job.embedding :].T, bias, 0 * bias]
        self.lstm.load_state_dict(dict(zip(self.lstm.state_dict(), values, strict=True)))
        self.named = {name: value.requires_grad_() for name, value in initial.items()}
        self.weights = [*self.named.values(), *list(self.lstm.parameters())[:3]]  # The embedding is first.
        self.averages = [weight.detach().clone() for weight in self.weights]
        self.shares = self.tensor(np.array(job.counts) / sum(job.counts)).float()
        self.rivals, self.log_chances = self.tensor(job.rivals), self.tensor(job.log_chances).float()
        self.optimizer = torch.optim.Adam(self.weights, job.learning_rate, fused=True)
        self.schedule = torch.optim.lr_scheduler.ExponentialLR(self.optimizer, job.decay)
        self.frozen_moments = self.moments() if job.kind == "inference" else None

    def tensor(self, values: Any) -> Tensor:
        return torch.as_tensor(values, device=self.device)

    def moments(self) -> Tensor:
        table = self.named["embedding"].detach()
        return torch.stack([self.shares @ table, self.shares @ table.square()]).requires_grad_()

    def embed(self, tokens: Tensor, moments: Tensor, dropout: Tensor) -> Tensor:
        rows = functional.embedding(tokens, self.named["embedding"], sparse=True)
        return (rows - moments[0]) * ((moments[1] - moments[0] ** 2 + 1e-6).rsqrt() * dropout)

    def prepare(self, listed: dict[str, Any], moments: Tensor) -> tuple[Tensor, Padded, Any]:
        """The embedded window, the batch, and the state after the text before the window."""
        padded = pad(self.job, listed, self.to_window)
        batch = Padded(*map(self.tensor, padded))
        dropout = torch.ones(len(batch.tokens), 1, self.job.embedding, device=self.device)
        dropout = functional.dropout(dropout, 1 - self.job.keep, self.job.kind != "inference")
        state = torch.zeros(2, 1, len(batch.tokens), self.job.width, device=self.device)
        with torch.no_grad():  # In stretches between the ends of rows: no padding, and the fused kernel.
            begin = 0
            for end in np.unique(padded.prefix_lengths):
                rows = np.count_nonzero(padded.prefix_lengths >= end)
                embedded = self.embed(batch.prefix[:rows, begin:end], moments, dropout[:rows])
                state[:, :, :rows] = torch.stack(self.lstm(embedded, tuple(state[:, :, :rows]))[1])
                begin = end
        return self.embed(batch.tokens, moments, dropout), batch, tuple(state)

    def logits(self, embedded: Tensor, batch: Padded, state: Any) -> Tensor:
        ends, weights = self.lstm(embedded, state)[0][range(len(embedded)), batch.lengths - 1], self.named
        hidden = torch.relu(ends @ weights["head/0/kernel"] + weights["head/0/bias"])
        return (hidden @ weights["head/1/kernel"] + weights["head/1/bias"])[:, 0]

    def cross_entropy(self, embedded: Tensor, batch: Padded, state: Any) -> Tensor:
        return functional.binary_cross_entropy_with_logits(self.logits(embedded, batch, state), batch.labels)

    def next_word_loss(self, embedded: Tensor, batch: Padded, state: Any) -> Tensor:
        words = batch.is_word > 0
        outputs, targets = self.lstm(embedded, state)[0][words], batch.targets[words]
        kernel, bias = self.named["softmax/kernel"], self.named["softmax/bias"] - self.log_chances
        true_rows, rival_rows = (functional.embedding(i, kernel, sparse=True) for i in (targets, self.rivals))
        true = (outputs * true_rows).sum(1) + bias[targets]
        logits = functional.linear(outputs, rival_rows, bias[self.rivals])
        logits = torch.cat([true[:, None], logits.masked_fill_(targets[:, None] == self.rivals, -1e30)], 1)
        return functional.cross_entropy(logits, torch.zeros_like(targets))

    def noise(self, like: Tensor) -> Tensor:
        return torch.randn_like(like)

    def virtual_adversarial(self, embedded: Tensor, batch: Padded, state: Any) -> Tensor:
        with torch.no_grad():
            clean = self.logits(embedded, batch, state)
        batch = batch._replace(labels=clean.sigmoid())
        probe = scale(self.noise(embedded) * batch.is_word[..., None], self.job.probe).requires_grad_()
        (direction,) = torch.autograd.grad(self.cross_entropy(embedded.detach() + probe, batch, state), probe)
        entropy = functional.binary_cross_entropy_with_logits(clean, batch.labels)
        return self.cross_entropy(embedded + scale(direction, self.job.epsilon), batch, state) - entropy

    def __call__(self, batches: list[dict[str, Any]]) -> Any:
        if self.frozen_moments is not None:
            with torch.no_grad():
                return self.logits(*self.prepare(batches[0], self.frozen_moments)).cpu().numpy()
        kind, moments = self.job.kind, self.moments()
        for weight in self.weights:  # Dense and kept, so that sparse gradients add into them in place.
            weight.grad = torch.zeros_like(weight) if weight.grad is None else weight.grad.zero_()
        embedded, batch, state = self.prepare(batches[0], moments)
        leaf: Any = embedded.detach().requires_grad_()
        losses: list[Any] = [
            (self.next_word_loss if kind == "lm" else self.cross_entropy)(leaf, batch, state)
        ]
        losses[0].backward()
        if kind == "at":  # The clean backward pass serves twice.
            losses.append(self.cross_entropy(leaf + scale(leaf.grad, self.job.epsilon), batch, state))
        elif kind == "vat":
            losses.append(self.virtual_adversarial(*self.prepare(batches[1], moments)))
        for extra in losses[1:]:
            extra.backward()
        torch.autograd.backward(embedded, leaf.grad)
        self.update(moments.grad)
        return sum(loss.item() for loss in losses)

    @torch.no_grad()
    def update(self, d_moments: Any) -> None:
        table: Any = self.weights[0]
        table.grad.addcmul_(self.shares[:, None], torch.addcmul(d_moments[0], table, 2 * d_moments[1]))
        torch.nn.utils.clip_grad_norm_(self.weights[1:], 1.0)
        self.optimizer.step()
        self.schedule.step()
        for average, weight in zip(self.averages, self.weights, strict=True):
            average.lerp_(weight, 0.001)


def time_job(job: Job, variant: str, device: str = "cpu") -> dict[str, float]:
    """`variant` is padded, grouped, or tf32: grouped, with the rounding that is cuDNN's default."""
    torch.backends.cudnn.allow_tf32, on_gpu = variant == "tf32", device != "cpu"
    trainer = AwdTrainer(job, device) if job.kind == AWD else Trainer(job, variant == "padded", device)
    if variant == "padded":
        warm_up = len(job.batches) if on_gpu else 1
        return measure(
            lambda step: trainer(job.batches[step % len(job.batches)]),
            job.steps,
            job.batch_size,
            warm_up,
            on_gpu,
        )
    # Whole rounds of the groups. Where steps are short, a first round prepares the kernels for each shape.
    groups, rounds = len(job.groups), job.steps // len(job.groups)
    warm_up = groups if rounds or on_gpu else 1
    return measure(
        lambda step: trainer(job.groups[step % groups]),
        max(rounds, 1) * groups,
        job.batch_size,
        warm_up,
        on_gpu,
    )


def time_product(size: int) -> dict[str, float]:
    matrix = torch.randn(size, size)
    return product_rate(lambda: matrix @ matrix, size)

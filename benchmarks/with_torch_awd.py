"""ULMFiT's classifier on PyTorch's nn.LSTM. It skips the text before the window, which advtext reads."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from workload import Job, pad


class AwdTrainer:
    def __init__(self, job: Job, device: str = "cpu") -> None:
        self.job, self.device = job, device
        initial = {
            name: torch.as_tensor(value, device=device) for name, value in job.initial_weights().items()
        }
        self.table = initial["embedding"].requires_grad_()
        self.lstms = [nn.LSTM(*widths, batch_first=True, device=device) for widths in job.awd_layers()]
        for depth, lstm in enumerate(self.lstms):
            order = np.arange(4 * lstm.hidden_size).reshape(4, -1)[[0, 2, 1, 3]].ravel()
            kernel, bias = (
                initial[f"lstm/forward/{depth}/{name}"][..., order] for name in ("kernel", "bias")
            )
            values = [kernel[: lstm.input_size].T, kernel[lstm.input_size :].T, bias, 0 * bias]
            lstm.load_state_dict(dict(zip(lstm.state_dict(), values, strict=True)))
        self.head = nn.Sequential()
        for depth in range(2):
            kernel = initial[f"head/{depth}/kernel"]
            dense = nn.Linear(*kernel.shape)
            dense.load_state_dict({"weight": kernel.T, "bias": initial[f"head/{depth}/bias"]})
            self.head.extend(
                [nn.ReLU()] * depth + [nn.BatchNorm1d(len(kernel)), nn.Dropout(1 - job.keep), dense]
            )
        of_lstms = [weight for lstm in self.lstms for weight in list(lstm.parameters())[:3]]
        self.weights = [self.table, *of_lstms, *self.head.to(device).parameters()]
        self.averages = [weight.detach().clone() for weight in self.weights]
        self.optimizer = torch.optim.Adam(self.weights, job.learning_rate, fused=True)

    def mask(self, *shape: int) -> Tensor:
        return functional.dropout(torch.ones(shape, device=self.device), 1 - self.job.keep)

    def outputs(self, tokens: Tensor) -> Tensor:
        values = functional.embedding(tokens, self.table) * self.mask(len(self.table), 1)[tokens]
        for lstm in self.lstms:
            dropped = {"weight_hh_l0": lstm.weight_hh_l0 * self.mask(*lstm.weight_hh_l0.shape)}
            state, pieces = None, []
            for chunk in (values * self.mask(len(tokens), 1, lstm.input_size)).split(self.job.chunk, 1):
                output, state = torch.func.functional_call(lstm, dropped, (chunk, state))
                state = tuple(each.detach() for each in state)
                pieces.append(output)
            values = torch.cat(pieces, 1)
        return values

    def __call__(self, batches: list[dict[str, Any]]) -> float:
        batch = pad(self.job, batches[0], to_window=False)
        tokens, lengths, is_word, labels = (
            torch.as_tensor(each, device=self.device)
            for each in (batch.tokens, batch.lengths, batch.is_word, batch.labels)
        )
        outputs = self.outputs(tokens)
        padding = (torch.arange(tokens.shape[1], device=self.device) >= lengths[:, None])[..., None]
        pooled = [
            outputs[range(len(tokens)), lengths - 1],
            outputs.masked_fill(padding, -1).max(1).values,
            outputs.masked_fill(padding, 0).sum(1) / lengths[:, None],
        ]
        loss = functional.binary_cross_entropy_with_logits(self.head(torch.cat(pooled, 1))[:, 0], labels)
        activity = 2 * (outputs.square().mean(2) * is_word).sum()
        activity = activity + (outputs.diff(dim=1).square().mean(2) * is_word[:, 1:]).sum()
        loss = loss + activity / is_word.sum()
        self.optimizer.zero_grad()
        loss.backward()
        with torch.no_grad():
            nn.utils.clip_grad_norm_(self.weights[1:], 1.0)
            self.optimizer.step()
            for average, weight in zip(self.averages, self.weights, strict=True):
                average.lerp_(weight, 0.001)
        return loss.item()

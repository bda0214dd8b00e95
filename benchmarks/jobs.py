"""Jobs drawn from a real corpus."""

from typing import Any

import numpy as np
from workload import AWD, Job

from advtext.data.batching import Batcher
from advtext.data.candidates import CandidateSampler
from advtext.data.corpus import Corpus, Documents
from advtext.data.documents import Split
from advtext.settings import FORWARD

SIZES = {
    "paper": {"embedding": 256, "width": 1024, "candidates": 1024, "steps": 3},
    "laptop": {"embedding": 128, "width": 128, "candidates": 256, "steps": 24},
}
_AWD_SIZES = {"paper": {"embedding": 400, "width": 1150}, "laptop": {"width": 256, "steps": 8}}
_GROUPS = 8


def sizes_of(size: str, kind: str) -> dict[str, int]:
    return SIZES[size] | (_AWD_SIZES[size] if kind == AWD else {})


def make_job(corpus: Corpus, kind: str, window: int = 400, **sizes: int) -> Job:
    """Its batches are those that advtext's own batcher draws with seed 0."""
    labelled, all_text = corpus.documents(Split.TRAIN), corpus.documents(Split.TRAIN, Split.UNLABELED)
    streams = {"lm": [all_text], "vat": [labelled, all_text]}.get(kind, [labelled])
    rows = sizes.pop("batch_size", 256 if kind == "inference" else 64)
    if kind == "inference":  # advtext sorts what it scores, so it gets as many batches as the grouped peer.
        sizes["steps"] = max(sizes["steps"], _GROUPS)
    batchers = [
        Batcher(documents, rows, window, [FORWARD], (0, stream), language_model=kind == "lm")
        for stream, documents in enumerate(streams)
    ]

    def listed(step: int, batcher: Batcher, documents: Documents) -> dict[str, Any]:
        spans = zip(documents.starts, documents.lengths, strict=True)
        return {
            "texts": [documents.tokens[start : start + length].tolist() for start, length in spans],
            "firsts": batcher.window_starts(step, documents.lengths).tolist(),
            "labels": documents.labels.tolist(),
        }

    groups = [_equal_lengths(documents, rows) for documents in streams]
    rivals = CandidateSampler(corpus.vocabulary.counts, sizes["candidates"], (0, 2)).draw(0)
    return Job(
        data_dir=str(corpus.folder),
        kind=kind,
        batch_size=rows,
        window=window,
        counts=list(corpus.vocabulary.counts),
        batches=[
            [listed(step, each, each.documents_at(step)) for each in batchers]
            for step in range(sizes["steps"] + 1)
        ],
        groups=[
            [listed(step, each, found[step]) for each, found in zip(batchers, groups, strict=True)]
            for step in range(_GROUPS)
        ],
        rivals=rivals.words.tolist(),
        log_chances=rivals.log_chances.tolist(),
        **sizes,
    )


def _equal_lengths(documents: Documents, rows: int) -> list[Documents]:
    """Batches that stand for a fully sorted epoch: one at the mean length of each eighth of it."""
    order = np.argsort(documents.lengths, kind="stable")
    lengths = documents.lengths[order]
    middles = np.searchsorted(lengths, [part.mean() for part in np.array_split(lengths, _GROUPS)])
    return [
        documents.take(order[first:][:rows]) for first in (middles - rows // 2).clip(0, len(order) - rows)
    ]


def necessary_operations(job: Job) -> float:
    """Per document of the timed VAT steps: LSTM products that the method needs, on real tokens only.

    A pass is 2 (E + H) 4H operations a token. A labelled window takes 3: forward, and back to the inputs
    and the weights. An unlabelled one takes 6: clean 1, probe 2, perturbed 3. Text before a window takes 1.
    """
    passes = sum(
        first + count * min(len(text), job.window)
        for terms in job.batches[1:]
        for count, batch in zip((3, 6), terms, strict=True)
        for text, first in zip(batch["texts"], batch["firsts"], strict=True)
    )
    return float(passes * 8 * (job.embedding + job.width) * job.width / (job.steps * job.batch_size))

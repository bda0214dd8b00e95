"""The rows of the paper's tables, and their settings at each scale.

Miyato, Dai & Goodfellow (ICLR 2017), Tables 2, 4, 5 and 6. Run them with scripts/reproduce.sh.
published.py has the scores to expect.
"""

import dataclasses

from advtext.recipes.plan import Flags
from advtext.recipes.rows import EPSILON, KEEP, Recipe, Row, Stage

FIGURE_EPSILON = 5.0


def _method(name: str, **flags: object) -> Flags:
    return {"adv_training_method": name, **flags}


_ATTENTION = {"pooling": "attention"}
_UNCLIPPED = {"max_grad_norm": 1e9}
_IMDB_EPSILON = {EPSILON: 5.0}

ROWS = {
    "unnormalized": Row("Baseline, embeddings not normalised", {}, follows="baseline", model="unnormalized"),
    "baseline": Row("Baseline", {}, KEEP),
    "rp": Row("Random perturbation, labelled", _method("rp"), EPSILON, "baseline"),
    "vrp": Row("Random perturbation, labelled + unlabelled", _method("vrp"), EPSILON, "baseline"),
    "at": Row("AT", _method("at"), EPSILON, "baseline"),
    "vat": Row("VAT", _method("vat"), EPSILON, "baseline"),
    "atvat": Row("AT + VAT", _method("atvat"), EPSILON, "baseline"),
    "vat_bidir": Row("VAT, bidirectional", _method("vat"), follows="vat", model="bidirectional"),
    "atvat_bidir": Row("AT + VAT, bidirectional", _method("atvat"), follows="atvat", model="bidirectional"),
    # Not the paper's. After the second, each row changes one thing in the row before it.
    "attention": Row(
        "Attention, from scratch, no clipping", _ATTENTION | _UNCLIPPED, KEEP, "", "bidirectional", False
    ),
    "attention_at": Row(
        "with AT at IMDB's epsilon of 5",
        _method("at", **_ATTENTION, **_UNCLIPPED, **_IMDB_EPSILON),
        "",
        "attention",
        "bidirectional",
        False,
    ),
    "attention_clipped": Row(
        "and clipping", _method("at", **_ATTENTION, **_IMDB_EPSILON), "", "attention", "bidirectional", False
    ),
    "attention_tuned": Row(
        "and a searched epsilon", _method("at", **_ATTENTION), EPSILON, "attention", "bidirectional", False
    ),
    "attention_pretrained": Row(
        "and pretraining", _method("at", **_ATTENTION), "", "attention_tuned", "bidirectional"
    ),
}

_METHODS = ["baseline", "at", "vat", "atvat"]
_BIDIRECTIONAL = ["vat_bidir", "atvat_bidir"]
TABLES = {
    "imdb": [name for name in ROWS if not name.startswith("attention")],
    "elec": _METHODS + _BIDIRECTIONAL,
    "rcv1": _METHODS + _BIDIRECTIONAL,
    "rt": _METHODS,
    "dbpedia": [
        "unnormalized",
        "baseline",
        "rp",
        "at",
        "vat",
        *(name for name in ROWS if name.startswith("attention")),
    ],
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class PaperRecipe(Recipe):
    sizes: Flags
    pretraining: Flags
    classifier: Flags
    bidirectional_sizes: Flags
    bidirectional_classifier: Flags = dataclasses.field(default_factory=dict)

    def model(self, name: str) -> Flags:
        changes = {
            "unnormalized": {"normalize_embeddings": False},
            "bidirectional": {"bidir_lstm": True, **self.bidirectional_sizes},
        }
        return self.sizes | changes.get(name, {})

    def stages(self, row: Row) -> list[Stage]:
        return [Stage(row.model, self.model(row.model) | self.pretraining)] if row.pretrained else []

    def classifier_of(self, row: Row) -> Flags:
        flags = self.model(row.model) | self.classifier
        flags |= self.bidirectional_classifier if row.model == "bidirectional" else {}
        return flags | row.flags


_TEXT: dict[str, Flags] = {
    "imdb": {"lowercase": False},
    "elec": {"lowercase": False},
    "rcv1": {"remove_stop_words": True},
    "rt": {},
    "dbpedia": {},
}


def _paper(dataset: str) -> PaperRecipe:
    """What it leaves out is a stage's default, which is the paper's setting for IMDB."""
    classifier: dict[str, Flags] = {
        "imdb": {"max_steps": 15_000, "validate_steps": 250},
        "elec": {"max_steps": 10_000},
        "rcv1": {"max_steps": 10_000, "cl_hidden_size": 128},
        "rt": {"max_steps": 10_000, "vat_batch_size": 512},
        "dbpedia": {"max_steps": 20_000, "cl_hidden_size": 128, "batch_size": 128},
    }
    return PaperRecipe(
        text=_TEXT[dataset],
        sizes={"embedding_dims": 256 if dataset == "imdb" else 512, "rnn_cell_size": 1024},
        pretraining={},
        classifier=classifier[dataset],
        keep_probs=(0.5, 0.75),
        epsilons=(1.0, 2.0, 5.0),
        bidirectional_sizes={"embedding_dims": 256, "rnn_cell_size": 512},
        bidirectional_classifier={} if dataset == "dbpedia" else {"max_steps": 15_000},
    )


def _schedule(rate: float, steps: int) -> Flags:
    """The rate falls to a fifth."""
    return {
        "learning_rate": rate,
        "learning_rate_decay_factor": round(0.2 ** (1 / steps), 6),
        "max_steps": steps,
    }


def _cpu(dataset: str) -> PaperRecipe:
    """Small models overfit at different steps, so each keeps the checkpoint that validates best."""
    pretraining_steps, steps, rate, epsilons, flags = {
        "imdb": (4000, 1600, 0.003, (3.0,), {}),
        "elec": (4000, 1600, 0.003, (3.0,), {}),
        "rcv1": (1500, 800, 0.01, (1.0, 3.0), {"cl_hidden_size": 128}),
        "rt": (500, 800, 0.01, (1.5, 3.0), {"vat_batch_size": 128}),
        "dbpedia": (1500, 800, 0.01, (1.0, 3.0), {"cl_hidden_size": 128}),
    }[dataset]
    return PaperRecipe(
        # Subsets of DBpedia often lack titles on one side. An abstract opens with its title anyway.
        text=_TEXT[dataset] | {"max_vocab_size": 30_000, "dbpedia_titles": False},
        sizes={"embedding_dims": 128, "rnn_cell_size": 128},
        pretraining=_schedule(0.008, pretraining_steps)
        | {"batch_size": 64, "num_candidate_samples": 256, KEEP: 0.9},
        classifier=_schedule(rate, steps)
        | flags
        | {"validate_steps": steps // 8, "keep_best": True, "perturb_warmup_steps": steps // 2},
        keep_probs=(0.6, 0.8),
        epsilons=epsilons,
        bidirectional_sizes={"rnn_cell_size": 64},
    )


def _smoke(dataset: str) -> PaperRecipe:
    """Too small to learn much. It shows that every row runs."""
    brief = {"batch_size": 16, "num_timesteps": 32, "validation_examples": 64}
    return PaperRecipe(
        text=_TEXT[dataset] | {"max_vocab_size": 2000},
        sizes={"embedding_dims": 16, "rnn_cell_size": 16},
        pretraining=_schedule(0.01, 30) | brief | {"num_candidate_samples": 32},
        classifier=_schedule(0.01, 60) | brief | {"validate_steps": 20},
        keep_probs=(0.9,),
        epsilons=(0.5,),
        bidirectional_sizes={},
        test_examples=512,
    )


SCALES = {"paper": _paper, "cpu": _cpu, "smoke": _smoke}

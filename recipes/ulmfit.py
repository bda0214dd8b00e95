"""ULMFiT beside other ways to learn from unlabelled text, its ablations, and its curve over few labels.

Howard & Ruder (ACL 2018), Tables 2 to 4, 6 and 7 and Figure 3, and ELMo (Peters et al. 2018). Run them with
scripts/reproduce.sh DATASET --table=ulmfit. published.py has the scores to expect.
"""

import dataclasses
from typing import NamedTuple

from advtext.recipes import paper
from advtext.recipes.pacing import EPOCHS, OPERATIONS
from advtext.recipes.plan import Flags
from advtext.recipes.rows import EPSILON, KEEP, Recipe, Row, Stage

_SAME_RATE = {"layer_rate_divisor": 1.0}
_HIGHEST_SHARED_RATE = 0.01  # A reduced model's head has a higher one, which does not suit its LSTMs.
_STEADY = {"schedule": "exponential", "learning_rate_decay_factor": 1.0}
_THAWED = {"unfreezing": "none"}
_PLAIN = _SAME_RATE | _STEADY | _THAWED


def _perturbed(title: str, method: str) -> Row:
    return Row(title, {"adv_training_method": method}, EPSILON)


COMPARISON = {
    "scratch": Row("AWD-LSTM from scratch", _SAME_RATE | _THAWED, pretrained=False),
    "miyato": Row(
        "Miyato et al.'s LSTM, AT + VAT", {"adv_training_method": "atvat"}, EPSILON, model="miyato"
    ),
    "ulmfit": Row("ULMFiT, forward", {}),
    "ulmfit_at": _perturbed("ULMFiT, forward + AT", "at"),
    "ulmfit_vat": _perturbed("ULMFiT, forward + VAT", "vat"),
    "ulmfit_ensemble": Row("ULMFiT, forward and backward", {}, model="backward", partner="ulmfit"),
    "elmo": Row("ELMo", {}, model="elmo"),
}
ABLATIONS = {
    "no_general": Row("no general-domain pretraining", {}, model="task_only"),
    "lm_untuned": Row("no fine-tuning of the language model", {}, model="untuned"),
    "lm_full": Row("language model: all layers", {}, model="plainly_tuned"),
    "lm_discr": Row("language model: all layers + discr", {}, model="steadily_tuned"),
    "full": Row("classifier: all layers", _PLAIN),
    "full_discr": Row("classifier: all layers + discr", _STEADY | _THAWED),
    "last": Row("classifier: last layer only", _PLAIN | {"unfreezing": "top"}),
    "chain_thaw": Row("classifier: chain-thaw", _PLAIN | {"unfreezing": "chain_thaw"}),
    "gradual": Row("classifier: gradual", _SAME_RATE | _STEADY),
    "gradual_discr": Row("classifier: gradual + discr", _STEADY),
    "gradual_stlr": Row("classifier: gradual + stlr", _SAME_RATE),
    "gradual_cosine": Row("classifier: gradual + cosine", _SAME_RATE | {"schedule": "cosine"}),
}

_SUPERVISED = Row("ULMFiT, tuned on the labelled text alone", {}, model="supervised")
# Figure 3: each curve's row with all the labels.
CURVES = {
    "scratch": "from scratch",
    "supervised": "supervised",
    "ulmfit": "semi-supervised",
    "ulmfit_vat": "semi-supervised + VAT",
}
LABELS = (100, 1000, 10_000)
_FEW_LABELS = {"supervised": _SUPERVISED} | {
    f"{name}_{labels}": row._replace(flags=row.flags | {"num_labels": labels})
    for name in CURVES
    for row in [COMPARISON.get(name, _SUPERVISED)]
    for labels in LABELS
}

ROWS = COMPARISON | ABLATIONS | _FEW_LABELS
TABLES = {
    "imdb": [*COMPARISON, *_FEW_LABELS],
    "trec": [*COMPARISON, *ABLATIONS],
    **{name: list(COMPARISON) for name in ("ag_news", "dbpedia", "yelp_polarity", "yelp_full")},
}


def _dropouts(multiplier: float, output: str) -> Flags:
    """The paper's five, all scaled alike. `output` names the one under the softmax or the head."""
    rates = {
        "keep_prob_vocab": 0.05,
        KEEP: 0.4,
        "keep_prob_recurrent": 0.5,
        "keep_prob_lstm_hidden": 0.3,
        output: 0.4,
    }
    return {name: round(1 - multiplier * rate, 4) for name, rate in rates.items()}


_AWD_TRAINING = {
    "schedule": "slanted",
    "adam_beta_1": 0.8,
    "adam_beta_2": 0.99,
    "activation_coeff": 2.0,
    "temporal_coeff": 1.0,
}
_AWD_TUNING = _AWD_TRAINING | {"layer_rate_divisor": 2.6}
_CONCAT_HEAD = {
    "pooling": "last,max,mean",
    "cl_hidden_size": 50,
    "cl_batch_norm": True,
    "keep_prob_cl_hidden": 0.9,
}


class Model(NamedTuple):
    sizes: Flags
    general: Flags  # Empty for a model that sees only the task's text.
    tuning: Flags
    classifier: Flags


def _awd(sizes: Flags, general: Flags, tuning: Flags, classifier: Flags) -> Model:
    return Model(
        sizes | {"tie_embeddings": True},
        _AWD_TRAINING | general,
        _AWD_TUNING | tuning,
        _AWD_TUNING | _CONCAT_HEAD | {"unfreezing": "gradual"} | classifier,
    )


def _elmo(sizes: Flags, general: Flags, tuning: Flags, classifier: Flags) -> Model:
    slanted = {"schedule": "slanted", KEEP: 0.9}
    return Model(
        sizes | {"rnn_num_layers": 2, "bidir_lstm": True, "project_lstm": True},
        slanted | general,
        slanted | tuning,
        slanted
        | {"pooling": "max,mean", "cl_num_layers": 0, KEEP: 0.5, "max_grad_norm": 5.0, "keep_best": True}
        | classifier,
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class TransferRecipe(Recipe):
    awd: Model
    elmo: Model
    miyato: Model
    keep_probs: tuple[float, ...] = ()

    def model(self, name: str) -> Model:
        awd = self.awd
        return {
            "elmo": self.elmo,
            "miyato": self.miyato,
            "backward": awd._replace(sizes=awd.sizes | {"backward_lstm": True}),
            "task_only": awd._replace(general={}, tuning=awd.tuning | _SAME_RATE),
            "untuned": awd._replace(tuning={}),
            "plainly_tuned": awd._replace(tuning=awd.tuning | _SAME_RATE | _STEADY),
            "steadily_tuned": awd._replace(tuning=awd.tuning | _STEADY),
            "supervised": awd._replace(tuning=awd.tuning | {"labelled_text_only": True}),
        }.get(name, awd)

    def stages(self, row: Row) -> list[Stage]:
        model, name = self.model(row.model), row.model
        general = Stage(
            name if name in ("elmo", "backward") else "forward", model.sizes | model.general, True
        )
        tuning = model.sizes | model.tuning
        if name == "supervised" and (labels := row.flags.get("num_labels")):
            name, tuning = f"{name}_{labels}", _for_few_labels(tuning | {"num_labels": labels})
        stages = [general] * bool(model.general) + [Stage(name, tuning)] * bool(model.tuning)
        return stages if row.pretrained else []

    def classifier_of(self, row: Row) -> Flags:
        model = self.model(row.model)
        flags = model.sizes | model.classifier | row.flags
        # From scratch, it also gets what the others spend on a language model.
        if not row.pretrained and OPERATIONS in flags:
            flags[OPERATIONS] += model.tuning[OPERATIONS]
        if flags.get("layer_rate_divisor") == 1:
            flags["learning_rate"] = min(flags["learning_rate"], _HIGHEST_SHARED_RATE)
        return _for_few_labels(flags)


def _for_few_labels(flags: Flags) -> Flags:
    """The arithmetic of a run on all of IMDB would take a hundred labels through a thousand epochs."""
    if "num_labels" in flags and OPERATIONS in flags:
        return flags | {OPERATIONS: flags[OPERATIONS] * (flags["num_labels"] / 20_000) ** 0.5}
    return flags


def _paper(dataset: str) -> TransferRecipe:
    """The paper tunes its epochs for each data set. Those for the four large ones are our choice."""
    small = dataset in ("imdb", "trec")
    windows = {"batch_size": 64, "num_timesteps": 70, "max_grad_norm": 0.3}
    miyato = paper.SCALES["paper"]("dbpedia" if dataset == "dbpedia" else "imdb")
    return TransferRecipe(
        text={"tokenizer": "ulmfit", "max_vocab_size": 60_000},
        epsilons=(1.0, 2.0, 5.0),
        awd=_awd(
            {
                "embedding_dims": 400,
                "rnn_cell_size": 1150,
                "rnn_num_layers": 3,
                "normalize_embeddings": False,
            },
            windows
            | _dropouts(0.25, "keep_prob_lm_out")
            | {"learning_rate": 0.001, "num_candidate_samples": 15_000, EPOCHS: 12},
            windows
            | _dropouts(0.5, "keep_prob_lm_out")
            | {"learning_rate": 0.004, "num_candidate_samples": -1, EPOCHS: 15 if small else 3},
            _dropouts(1, "keep_prob_lstm_out")
            | {
                "learning_rate": 0.01,
                "num_timesteps": 1400,
                "bptt_steps": 70,
                "max_grad_norm": 25.0,
                "keep_best": True,
                EPOCHS: 50 if small else 10,
            },
        ),
        elmo=_elmo(
            {"embedding_dims": 512, "rnn_cell_size": 4096, "character_filters": 2048},
            {"batch_size": 64, "num_timesteps": 70, "num_candidate_samples": 8192, EPOCHS: 10},
            {"batch_size": 64, "num_timesteps": 70, "num_candidate_samples": 8192, EPOCHS: 1},
            {"elmo_cell_size": 300, "learning_rate": 0.001, "batch_size": 100, EPOCHS: 10},
        ),
        miyato=Model(miyato.sizes, {}, {"max_steps": 100_000}, miyato.classifier),
    )


def _reduced(
    width: int,
    operations: tuple[float, float, float],
    text: Flags,
    epsilons: tuple[float, ...],
    **common: int,
) -> TransferRecipe:
    """Every model gets the same `operations` on general text, on the task's text and on its labels."""
    general, tuning, classifier = (common | {OPERATIONS: each} for each in operations)
    language = {
        "batch_size": 64,
        "num_timesteps": 200,
        "num_candidate_samples": 4 * width,
        "validation_examples": 64,
    }
    general, tuning, classifier = language | general, language | tuning, classifier | {"keep_best": True}
    sizes = {"embedding_dims": width, "rnn_cell_size": 2 * width}
    return TransferRecipe(
        text=text | {"tokenizer": "ulmfit"},
        epsilons=epsilons,
        awd=_awd(
            sizes | {"rnn_num_layers": 3},
            general | {"learning_rate": 0.01, KEEP: 1.0},
            tuning | _dropouts(0.25, "keep_prob_lm_out") | {"learning_rate": 0.01},
            classifier | _dropouts(0.4, "keep_prob_lstm_out") | {"learning_rate": 0.05},
        ),
        elmo=_elmo(
            sizes | {"character_filters": width},
            general | {"learning_rate": 0.005},
            tuning | {"learning_rate": 0.002},
            classifier | {"elmo_cell_size": width, "learning_rate": 0.005},
        ),
        miyato=Model(
            sizes,
            {},
            tuning | {"learning_rate": 0.004, KEEP: 0.9},
            classifier | {"learning_rate": 0.003, KEEP: 0.7},
        ),
    )


def _cpu(dataset: str) -> TransferRecipe:
    tuning, classifier, epsilons = {
        "trec": (3e12, 1.2e13, (0.5, 1.5)),
        "ag_news": (3e13, 4e13, (0.5, 1.5)),
        "dbpedia": (3e13, 4e13, (0.5, 1.5)),
    }.get(dataset, (3e14, 2e14, (3.0,)))
    # The subsets of DBpedia and AG News often lack titles on one side.
    text = {"max_vocab_size": 30_000, "dbpedia_titles": False, "ag_news_titles": False}
    return _reduced(128, (2e14, tuning, classifier), text, epsilons)


def _smoke(dataset: str) -> TransferRecipe:
    """Too small to learn much. It shows that every row runs."""
    brief = {"batch_size": 16, "num_timesteps": 32, "validation_examples": 64}
    recipe = _reduced(8, (1e8, 1e8, 2e8), {"max_vocab_size": 2000}, (0.5,), **brief)
    return dataclasses.replace(recipe, test_examples=512)


SCALES = {"paper": _paper, "cpu": _cpu, "smoke": _smoke}

"""Every setting, described once. Flags, `--help` and a run's saved settings all come from here."""

import dataclasses
from typing import Any, NamedTuple

from advtext.errors import UserError
from advtext.setting_fields import (
    DECAY,
    ENCODING,
    FRACTION,
    NUMBERS,
    POSITIVE,
    Rule,
    Settings,
    at_least,
    between,
    one_of,
    path,
    setting,
)

PUBLISHED_DATASETS = (
    "imdb",
    "elec",
    "rcv1",
    "rt",
    "dbpedia",
    "trec",
    "ag_news",
    "yelp_polarity",
    "yelp_full",
)
FORWARD, BACKWARD = "forward", "backward"
POOLINGS = Rule(
    "last, max, min, mean, cube or attention, or several with commas between them",
    lambda value: set(value.split(",")) <= {"last", "max", "min", "mean", "cube", "attention"},
)


@dataclasses.dataclass(frozen=True)
class Tokenization(Settings):
    lowercase: bool = setting(True, "Lower-case the text.")
    tokenizer: str = setting(
        "paper",
        "general keeps punctuation, and splits scripts without spaces. ulmfit marks capitals and repeats.",
        one_of("paper", "general", "ulmfit"),
    )
    output_unigrams: bool = setting(True, "Each word is a token.")
    output_bigrams: bool = setting(False, "Each pair of neighbouring words is a token.")
    output_char: bool = setting(False, "Each character is a token, in place of words and pairs.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.output_unigrams or self.output_bigrams or self.output_char):
            raise UserError("One of --output_unigrams, --output_bigrams and --output_char must be on.")


@dataclasses.dataclass(frozen=True)
class FileOptions(Settings):
    text_column: str = setting(
        "", "The text's column, by name or number, if that is not clear. Several, with commas, are joined."
    )
    sheet: str = setting("", "The sheet to read, of a spreadsheet that has several.")
    encoding: str = setting("", "The encoding of text files, if it is not found by itself.", ENCODING)


@dataclasses.dataclass(frozen=True)
class Columns(FileOptions):
    label_column: str = setting("", "The labels' column, by name or number, if that is not clear.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.text_column and self.text_column.strip().casefold() == self.label_column.strip().casefold():
            raise UserError("--text_column and --label_column must name different columns.")


_TRAIN = (
    "Texts and labels: CSV, TSV, JSON Lines, xlsx, Parquet, fastText's lines, "
    "a folder with one folder a class, or tfds:NAME. Rows without a label are unlabelled text."
)
_UNLABELED = "More texts, in any of those formats or one a line. Any labels are ignored."
_TEST = "Texts and labels that are only scored."
_GENERAL = "General-domain text, an article or a paragraph a line. Without it, WikiText-103 is downloaded."
_MODEL = "The folder that fit, train_classifier or convert wrote, or a .keras file."
_CLASS_WEIGHTS = "What a mistake on each class costs: balanced, or pairs like spam:5,other:0.5."


@dataclasses.dataclass(frozen=True)
class Source(Tokenization, Columns):
    dataset: str = setting(
        "imdb", "The data set.", one_of(*PUBLISHED_DATASETS, "general", "movie_reviews", "csv")
    )
    train_file: str = path(_TRAIN, None)
    unlabeled_file: str = path(_UNLABELED, None)
    test_file: str = path(_TEST, None)
    imdb_input_dir: str = path("An aclImdb folder. Without it, IMDB is downloaded.", None)
    imdb_validation_pos_start_id: int = setting(10621, "First positive review held out.", at_least(0))
    imdb_validation_neg_start_id: int = setting(10625, "First negative review held out.", at_least(0))
    dbpedia_input_dir: str = path("A dbpedia_csv folder. Without it, DBpedia is downloaded.", None)
    dbpedia_titles: bool = setting(True, "Put each title before its abstract.")
    rcv1_input_dir: str = path("A folder with RCV1 as CSV files, as ConText's files or as NewsML.", None)
    elec_input_dir: str = path("A folder with ConText's files of Elec.", None)
    rt_input_dir: str = path("An rt-polaritydata folder. Without it, the snippets are downloaded.", None)
    rt_split_seed: int = setting(0, "Chooses the snippets to test and to validate on.", at_least(0))
    trec_input_dir: str = path("A folder with TREC's .label files. Without it, they are downloaded.", None)
    ag_news_input_dir: str = path("An ag_news_csv folder. Without it, AG News is downloaded.", None)
    ag_news_titles: bool = setting(True, "Put each title before its description.")
    yelp_polarity_input_dir: str = path(
        "A yelp_review_polarity_csv folder. Without it, it is downloaded.", None
    )
    yelp_full_input_dir: str = path("A yelp_review_full_csv folder.", None)
    general_input_file: str = path(_GENERAL, None)
    amazon_unlabeled_input_file: str = path("Amazon reviews, as more unlabelled text for imdb or rt.", None)
    output_dir: str = path("Where the vocabulary and the encoded corpus go.")


@dataclasses.dataclass(frozen=True)
class VocabularySettings(Source):
    use_unlabeled: bool = setting(True, "Count words in unlabelled documents too.")
    include_validation: bool = setting(False, "Count words in validation documents too.")
    doc_count_threshold: int = setting(1, "Keep words found in more documents than this.", at_least(0))
    remove_stop_words: bool = setting(
        False, "Leave out SMART's English stop words, as the paper does on RCV1."
    )
    pool_rare_numbers: bool = setting(False, "Read a rare or unknown word with digits as its count of them.")
    max_vocab_size: int = setting(100_000, "Keep at most this many words.", at_least(1))


@dataclasses.dataclass(frozen=True)
class CorpusSettings(Source):
    vocab_file: str = path("A vocab.txt from elsewhere, with vocab_freq.txt beside it.", None)
    label_gain: bool = setting(False, "Turn on train_classifier's --label_gain for this corpus.")


class LayerWidths(NamedTuple):
    inputs: int
    cells: int
    outputs: int


@dataclasses.dataclass(frozen=True)
class Architecture(Settings):
    """What a classifier takes over from its language model."""

    embedding_dims: int = setting(256, "Width of the word embeddings.", at_least(1))
    normalize_embeddings: bool = setting(True, "Standardise the embeddings, weighting words by frequency.")
    rnn_num_layers: int = setting(1, "LSTM layers.", at_least(1))
    rnn_cell_size: int = setting(1024, "Width of each LSTM, per direction.", at_least(1))
    bidir_lstm: bool = setting(False, "Add an LSTM that reads the text backwards.")
    backward_lstm: bool = setting(False, "Read the text backwards alone.")
    tie_embeddings: bool = setting(
        False, "The embedding is also the softmax's matrix, and the top LSTM has its width, as in AWD-LSTM."
    )
    project_lstm: bool = setting(
        False, "Project each LSTM's output to the embedding's width, with residual links, as in ELMo."
    )
    character_filters: int = setting(
        0, "If above 0, embed a word by this many convolutions over its spelling, as in ELMo.", at_least(0)
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for one, other in (("bidir_lstm", "backward_lstm"), ("tie_embeddings", "character_filters")):
            if getattr(self, one) and getattr(self, other):
                raise UserError(f"--{one} and --{other} exclude each other.")

    @property
    def directions(self) -> tuple[str, ...]:
        return (FORWARD, BACKWARD) if self.bidir_lstm else (BACKWARD if self.backward_lstm else FORWARD,)

    def layer_widths(self) -> list[LayerWidths]:
        cells = [self.rnn_cell_size] * self.rnn_num_layers
        if self.tie_embeddings and not self.project_lstm:
            cells[-1] = self.embedding_dims
        outputs = [self.embedding_dims] * len(cells) if self.project_lstm else cells
        return list(map(LayerWidths, [self.embedding_dims, *outputs], cells, outputs))


@dataclasses.dataclass(frozen=True)
class Sizes(Architecture):
    """All that decides a model's shape."""

    vocab_size: int = setting(0, "Words, with end-of-sequence. Taken from the data; checked if given.")
    num_classes: int = setting(0, "Classes. Taken from the data; checked if given.")
    pooling: str = setting("last", "What the classifier's head sees of the LSTM's outputs.", POOLINGS)
    cl_num_layers: int = setting(1, "ReLU layers in the classifier's head.", at_least(0))
    cl_hidden_size: int = setting(30, "Width of those layers.", at_least(1))
    cl_batch_norm: bool = setting(False, "Batch normalisation before each layer of the head.")
    use_seq2seq_autoencoder: bool = setting(False, "Pretrain by reading a document and then repeating it.")
    elmo_cell_size: int = setting(
        0, "If above 0, freeze the language model. An LSTM this wide reads a mix of its layers.", at_least(0)
    )
    elmo_tokens: int = setting(400, "That LSTM reads this many tokens from a text's end.", between(2, 4096))


@dataclasses.dataclass(frozen=True)
class ModelSettings(Sizes):
    data_dir: str = path("The output folder of gen_data.")
    keep_prob_word: float = setting(1.0, "Share of words whose embeddings are kept in training.", FRACTION)
    keep_prob_emb: float = setting(0.5, "Share of embedding dimensions kept in training.", FRACTION)
    keep_prob_vocab: float = setting(
        1.0, "Share of the vocabulary that keeps its embedding in a step.", FRACTION
    )
    keep_prob_recurrent: float = setting(1.0, "Share of each recurrent matrix kept in a step.", FRACTION)
    keep_prob_lstm_hidden: float = setting(1.0, "Share of dimensions kept between LSTM layers.", FRACTION)
    keep_prob_lm_out: float = setting(
        1.0, "Share of dimensions kept under a language model's softmax, throughout a document.", FRACTION
    )
    keep_prob_lstm_out: float = setting(1.0, "Share of LSTM outputs kept in training.", FRACTION)
    keep_prob_cl_hidden: float = setting(1.0, "Share of ReLU outputs kept in training.", FRACTION)
    num_timesteps: int = setting(400, "Tokens of a document that gradients cover in training.", at_least(2))
    bptt_steps: int = setting(
        0, "If above 0, cut the gradient each time this many tokens are read.", at_least(0)
    )
    activation_coeff: float = setting(0.0, "Weight of the top outputs' mean square (AR).", at_least(0))
    temporal_coeff: float = setting(0.0, "Weight of the mean square of their changes (TAR).", at_least(0))
    seed: int = setting(0, "Decides initial weights, batches, dropout and noise.", between(0, 2**31 - 1))
    precision: str = setting("float32", "Of the LSTM's products in training.", one_of("float32", "bfloat16"))

    @property
    def limits_activity(self) -> bool:
        return bool(self.activation_coeff or self.temporal_coeff)


@dataclasses.dataclass(frozen=True)
class TrainingSettings(ModelSettings):
    train_dir: str = path("The run's folder. The same command resumes the run.")
    batch_size: int = setting(64, "Documents in a step, over all devices.", at_least(1))
    learning_rate: float = setting(0.0005, "Adam's rate at its highest.", POSITIVE)
    learning_rate_decay_factor: float = setting(0.9998, "Multiplies the rate at each step.", FRACTION)
    schedule: str = setting(
        "exponential",
        "slanted rises for a tenth of --schedule_steps, then falls. Only exponential uses the factor.",
        one_of("exponential", "slanted", "cosine"),
    )
    schedule_steps: int = setting(
        0, "The length of a slanted or cosine schedule. 0 takes --max_steps.", at_least(0)
    )
    layer_rate_divisor: float = setting(
        1.0, "Each layer's rate is that of the one above over this.", at_least(1)
    )
    unfreezing: str = setting(
        "none",
        "gradual adds layers from the top, chain_thaw first trains each alone, top trains no other.",
        one_of("none", "gradual", "chain_thaw", "top"),
    )
    unfreeze_steps: int = setting(100, "Steps in each stage of unfreezing.", at_least(1))
    adam_beta_1: float = setting(0.9, "Adam's decay of the gradient's mean.", DECAY)
    adam_beta_2: float = setting(0.999, "Adam's decay of its mean square.", DECAY)
    embedding_rate_factor: float = setting(1.0, "Multiplies the embedding's rate.", at_least(0))
    max_grad_norm: float = setting(1.0, "Clips the gradient's norm, the embedding left out.", POSITIVE)
    # The rate's schedule does not depend on the last step, so a longer run continues a shorter one.
    max_steps: int = setting(15_000, "The last step.", between(1, 2**31 - 1), changes_result=False)
    max_minutes: float = setting(
        0.0, "If above 0, end at the step that passes this time.", at_least(0), changes_result=False
    )
    validate_steps: int = setting(1000, "Steps between validations.", at_least(1), changes_result=False)
    validation_examples: int = setting(
        5000, "Validate on at most this many documents.", at_least(1), changes_result=False
    )
    checkpoint_secs: float = setting(120.0, "Seconds between checkpoints.", at_least(0), changes_result=False)
    num_labels: int = setting(
        0, "If above 0, only this many training documents keep their label.", at_least(0)
    )
    pretrained_model_dir: str = path("A run of pretrain_lm to start from. Its sizes are taken over.", None)
    transfer_vocabulary: bool = setting(False, "That run may have other words. New ones start at the mean.")
    word_vectors_file: str = path("Word vectors to start from, as text. Their width is taken over.", None)
    word_vector_epochs: float = setting(
        0.0, "Start from word vectors learned in this many passes over the training text.", between(0, 1000)
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        starts: tuple[str, ...] = ("pretrained_model_dir", "word_vectors_file", "word_vector_epochs")
        starts += () if self.pretrained_model_dir else ("character_filters",)
        if len(given := [name for name in starts if getattr(self, name)]) > 1:
            raise UserError(f"--{given[0]} and --{given[1]} both set the first embedding. Give one.")


def _with_default(name: str, default: Any) -> Any:
    return dataclasses.field(default=default, metadata=TrainingSettings.__dataclass_fields__[name].metadata)


@dataclasses.dataclass(frozen=True)
class PretrainSettings(TrainingSettings):
    batch_size: int = _with_default("batch_size", 256)
    learning_rate: float = _with_default("learning_rate", 0.001)
    learning_rate_decay_factor: float = _with_default("learning_rate_decay_factor", 0.9999)
    max_steps: int = _with_default("max_steps", 100_000)
    # Perplexity takes the full softmax, which costs far more a token than training does.
    validation_examples: int = _with_default("validation_examples", 200)
    num_candidate_samples: int = setting(
        1024, "Words in the sampled softmax; -1 takes all.", Rule("-1 or above 0", lambda n: n == -1 or n > 0)
    )
    labelled_text_only: bool = setting(False, "Leave out the documents that have no label.")


@dataclasses.dataclass(frozen=True)
class ClassifierSettings(TrainingSettings):
    adv_training_method: str = setting(
        "none",
        "rp is random noise on labelled text, vrp on labelled and unlabelled text.",
        one_of("none", "rp", "vrp", "at", "vat", "atvat"),
    )
    perturb_norm_length: float = setting(5.0, "Epsilon: a document's perturbation's L2 norm.", at_least(0))
    num_power_iteration: int = setting(1, "VAT's power iterations.", at_least(0))
    small_constant_for_finite_diff: float = setting(0.1, "L2 norm of VAT's probe.", POSITIVE)
    adv_reg_coeff: float = setting(1.0, "Weight of the perturbed losses.", at_least(0))
    vat_batch_size: int = setting(0, "Documents in VAT's batch. 0 takes --batch_size.", at_least(0))
    label_gain: bool = setting(
        False, "Predict the class at every token, with a weight that rises to the end."
    )
    keep_best: bool = setting(
        False,
        "Copy the checkpoint with the lowest validation error to the folder best.",
        changes_result=False,
    )
    curve_norm_length: float = setting(
        0.0,
        "If above 0, validation also records the AT and VAT losses at this epsilon.",
        at_least(0),
        changes_result=False,
    )
    perturb_warmup_steps: int = setting(0, "Epsilon rises from 0 over this many steps.", at_least(0))
    entropy_coeff: float = setting(0.0, "Weight of the predictions' entropy on VAT's batch.", at_least(0))
    ngram_order: int = setting(
        0, "Blend in a linear model on n-grams of up to this many words.", between(0, 5)
    )
    class_weights: str = setting("", _CLASS_WEIGHTS)
    ensemble_dir: str = path("A classifier to keep a copy of, and to average predictions with.", None)
    teacher_dir: str = path("A classifier whose predictions on unlabelled text are trained on too.", None)
    teacher_examples: int = setting(100_000, "The teacher labels at most this many documents.", at_least(1))
    teacher_temperature: float = setting(0.5, "Below 1, it sharpens the teacher's predictions.", POSITIVE)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.entropy_coeff and "vat" not in self.adv_training_method:
            raise UserError("--entropy_coeff needs --adv_training_method=vat or atvat.")
        if self.label_gain and self.pooling != "last":
            raise UserError("--label_gain needs --pooling=last.")
        if self.label_gain and self.cl_batch_norm:
            raise UserError("--label_gain and --cl_batch_norm exclude each other.")


@dataclasses.dataclass(frozen=True)
class EvaluationSettings(ModelSettings, Columns):
    data_dir: str = path("The output folder of gen_data.", None)
    test: str = path("In place of --data_dir, texts and labels in any format that fit reads.", None)
    checkpoint_dir: str = path("The run to evaluate. Its sizes are taken over.")
    eval_dir: str = path("Where metrics.json and evaluation.md go.")
    eval_data: str = setting("test", "The split to score.", one_of("train", "valid", "test"))
    num_examples: int = setting(0, "Score a random sample of at most this size; 0 scores all.", at_least(0))
    batch_size: int = setting(256, "Documents scored at a time. It does not change the result.", at_least(1))
    run_once: bool = setting(True, "If off, follow a running job: score each new checkpoint until Ctrl-C.")
    eval_interval_secs: float = setting(60.0, "Seconds between looks for a new checkpoint.", POSITIVE)
    robustness_examples: int = setting(
        256, "Documents to score under perturbation. 0 skips that.", at_least(0)
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if bool(self.data_dir) == bool(self.test):
            raise UserError("Give either --data_dir or --test.")


@dataclasses.dataclass(frozen=True)
class FitSettings(Columns):
    train: str = path(_TRAIN)
    unlabeled: str = path(_UNLABELED, None)
    test: str = path(_TEST, None)
    output_dir: str = path("The model's folder. The same command resumes an interrupted fit.")
    minutes: float = setting(
        0.0,
        "The time to take. 0 chooses it from the amount of text.",
        Rule("0, or from 1 to 10000", lambda value: value == 0 or 1 <= value <= 10_000),
    )
    seed: int = _with_default("seed", 0)
    class_weights: str = setting("", _CLASS_WEIGHTS)
    word_vectors_file: str = path("Word vectors to start from, as text. Without it, they are learned.", None)
    plan_file: str = path(
        "The plan.json of an earlier fit. Repeats its choices, however long they take.", None
    )


@dataclasses.dataclass(frozen=True)
class PredictionSettings(FileOptions):
    model_dir: str = path(_MODEL)
    input: str = path("Texts, in any format that fit reads. Without it, standard input.", None)
    output: str = path("The CSV file to write. Without it, standard output.", None)
    explain: bool = setting(
        False, "Add the words that each decision rests on, and their adversarial neighbours."
    )


@dataclasses.dataclass(frozen=True)
class ExportSettings(Settings):
    model_dir: str = path(_MODEL)
    output: str = path("A name that ends in .keras, or else the SavedModel's folder.")


@dataclasses.dataclass(frozen=True)
class ReproductionSettings(Settings):
    dataset: str = setting("", "The data set.", one_of(*PUBLISHED_DATASETS))
    table: str = setting(
        "",
        "The paper whose rows to run. Without it, adversarial if that paper has the data set.",
        Rule("adversarial or ulmfit", lambda value: value in ("", "adversarial", "ulmfit")),
    )
    scale: str = setting(
        "cpu", "The paper's sizes, sizes for two cores, or a quick check.", one_of("paper", "cpu", "smoke")
    )
    input_dir: str = path("The data set's folder. Without it, a public set is downloaded.", None)
    amazon_unlabeled_input_file: str = path("Amazon's movie reviews, as unlabelled text for rt.", None)
    general_input_file: str = path(_GENERAL, None)
    general_dir: str = path(
        "Where general-domain models go, for tables to share. Without it, OUTPUT_DIR/general.", None
    )
    output_dir: str = path("Where runs and the report go. Without it, runs/DATASET[-TABLE]-SCALE.", None)
    rows: str = setting("", "Run only these rows and those that they need, with commas between them.")
    seeds: int = setting(0, "Runs of each row. 0 takes one, but five for rt and three for trec.", at_least(0))
    epsilons: str = setting("", "The epsilons to search, in place of the recipe's.", NUMBERS)
    keep_probs: str = setting(
        "", "The values of --keep_prob_emb to search, in place of the recipe's.", NUMBERS
    )
    estimate_only: bool = setting(False, "Prepare the data, say how long the rest would take, and stop.")


@dataclasses.dataclass(frozen=True)
class ReportSettings(Settings):
    results_dir: str = path("A folder with the JSON files that reproduce wrote, at any depth.")
    output: str = path("The Markdown file to write. Figures go beside it.")


@dataclasses.dataclass(frozen=True)
class ConversionSettings(Settings):
    source: str = setting("release", "The tool that wrote the weights.", one_of("release", "fastai"))
    input_dir: str = path("The release's train_dir, or a folder with fastai's weights and their words.")
    vocab_file: str = path("The release's vocab.txt or fastai's list of words, if not in --input_dir.", None)
    output_dir: str = path("The run's folder to write.")
    classes: str = setting("", "The release's classes in order, with commas between them.")
    normalize_embeddings: bool = setting(True, "As the release was trained. A checkpoint does not say.")
    direction: str = setting(
        "",
        "The way that fastai's model reads. Without it, backward if the file's name has bwd.",
        Rule("forward or backward", lambda value: value in ("", FORWARD, BACKWARD)),
    )

"""Runs a stage from a command line: flags from its settings, and mistakes as short messages."""

import dataclasses
import io
import os
import sys
import textwrap
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from absl import flags

from advtext.errors import UserError
from advtext.setting_fields import Settings

_DEFINERS: dict[Any, Callable[..., Any]] = {
    bool: flags.DEFINE_boolean,
    int: flags.DEFINE_integer,
    float: flags.DEFINE_float,
    str: flags.DEFINE_string,
}
_USE_TF_CONFIG = "to train on several machines, set TF_CONFIG (see docs/scaling.md)"

# Flags of Google's release that a stage without them accepts at one value only, and why.
_FIXED_FLAGS: dict[str, tuple[Any, str]] = {
    "output_unigrams": (True, "it is a flag of gen_vocab"),
    "output_bigrams": (False, "it is a flag of gen_vocab"),
    "output_char": (False, "it is a flag of gen_vocab"),
    "rt_input_dir": ("", "it is a flag of gen_vocab"),
    "amazon_unlabeled_input_file": ("", "it is a flag of gen_vocab"),
    "label_gain": (False, "it is a flag of gen_data and train_classifier"),
    "use_seq2seq_autoencoder": (False, "it is a flag of pretrain_lm"),
    "run_once": (True, "it is a flag of evaluate"),
    "eval_interval_secs": (60, "it is a flag of evaluate"),
    "vocab_freq_path": ("", "word counts are read from vocab_freq.txt in --data_dir"),
    "log_device_placement": (False, "a step is compiled as a whole"),
    "master": ("", _USE_TF_CONFIG),
    "task": (0, _USE_TF_CONFIG),
    "ps_tasks": (0, _USE_TF_CONFIG),
    "sync_replicas": (False, _USE_TF_CONFIG),
    "replicas_to_aggregate": (1, _USE_TF_CONFIG),
}


def parse_flags(kind: type[Settings], arguments: Sequence[str]) -> dict[str, Any]:
    """The flags that `arguments` give, by name. Defaults are left to the stage, which may know better."""
    values = flags.FlagValues()  # type: ignore[no-untyped-call]
    own = {field.name: field.default for field in dataclasses.fields(kind)}
    defaults = {name: fixed for name, (fixed, _) in _FIXED_FLAGS.items()} | {"single_label": True} | own
    for name, default in defaults.items():
        _DEFINERS[type(default)](name, default, name, flag_values=values)
    try:
        _, *extra = values(["advtext", *arguments])
    except flags.Error as error:
        raise UserError(f"{error}".rstrip(". ") + ". See --help.") from None
    if extra:
        raise UserError(f"Unexpected argument {extra[0]!r}. Write flags as --name=value.")
    given: dict[str, Any] = {name: values[name].value for name in defaults if values[name].present}
    given.pop("single_label", None)  # The release needs it off for --label_gain. Here that follows by itself.
    for name, (fixed, reason) in _FIXED_FLAGS.items():
        if name not in own and (value := given.pop(name, fixed)) != fixed:
            raise UserError(f"--{name}={value} is not supported: {reason}.")
    if "adv_training_method" in given:  # The release spells "none" as nothing.
        given["adv_training_method"] = given["adv_training_method"].lower() or "none"
    # Shells leave the tilde in --flag=~/path alone.
    paths = [field.name for field in dataclasses.fields(kind) if field.metadata.get("is_path")]
    return given | {name: str(Path(given[name]).expanduser()) for name in paths if given.get(name)}


def describe_flags(kind: type[Settings]) -> str:
    lines = []
    for field in sorted(dataclasses.fields(kind), key=lambda field: field.default != ""):
        rule = field.metadata["rule"]
        meaning = field.metadata["meaning"] + (f" Must be {rule.wanted}." if rule else "")
        lines += [f"  --{field.name}={field.default}", textwrap.indent(textwrap.fill(meaning, 90), " " * 6)]
    return "\n".join(lines)


def run(
    stage: Callable[[Mapping[str, Any]], object], kind: type[Settings], arguments: Sequence[str] | None
) -> None:
    """Calls `stage` with the flags in `arguments`, or in the command line."""
    arguments = sys.argv[1:] if arguments is None else arguments
    if {"-h", "--help", "--helpshort", "--helpfull"} & set(arguments):
        print(f"{stage.__doc__}\n\nFlags, with their defaults:\n{describe_flags(kind)}")
        return
    if isinstance(sys.stdout, io.TextIOWrapper):  # A console may lack the characters of users' labels.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        stage(parse_flags(kind, arguments))
    except UserError as error:
        sys.exit(f"Error: {error}")
    except BrokenPipeError:  # The reader, such as `head`, has all that it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except OSError as error:
        sys.exit(f"Error: {error.filename}: {error.strerror}." if error.filename else f"Error: {error}")
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        sys.exit(130)

"""The time and memory of one step of a paper-scale recipe: its pretraining, and its costliest row."""

import argparse
import tempfile
from pathlib import Path

from commands import report

from advtext.data.stages import gen_data, gen_vocab
from advtext.recipes.paper import ROWS, SCALES, TABLES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", choices=TABLES)
    parser.add_argument("input_dir", type=Path)
    options = parser.parse_args()
    dataset, recipe = options.dataset, SCALES["paper"](options.dataset)
    row = ROWS["atvat" if "atvat" in TABLES[dataset] else "vat"]
    with tempfile.TemporaryDirectory() as scratch:
        source = {"dataset": dataset, f"{dataset}_input_dir": str(options.input_dir)}
        gen_vocab(source | recipe.text | {"output_dir": scratch})
        gen_data({"output_dir": scratch})
        for title, stage, flags in (
            ("pretraining", "pretrain_lm", recipe.model(row.model) | recipe.pretraining),
            (row.title, "train_classifier", recipe.classifier_of(row)),
        ):
            flags |= {
                "data_dir": scratch,
                "train_dir": f"{scratch}/{stage}",
                "max_steps": 1,
                "validation_examples": 8,
            }
            report(f"{dataset}, {title}", stage, *(f"--{name}={value}" for name, value in flags.items()))


if __name__ == "__main__":
    main()

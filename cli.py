"""`advtext STAGE --flags`: the stage scripts under one command."""

import sys
from collections.abc import Sequence

from advtext import (
    convert,
    evaluate,
    export,
    fit,
    gen_data,
    gen_vocab,
    predict,
    pretrain_lm,
    report,
    reproduce,
    train_classifier,
)

_STAGES = {
    module.__name__.rpartition(".")[2]: module
    for module in (
        fit,
        predict,
        evaluate,
        export,
        reproduce,
        report,
        gen_vocab,
        gen_data,
        pretrain_lm,
        train_classifier,
        convert,
    )
}


def main(arguments: Sequence[str] | None = None) -> None:
    name, *flags = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    stages = "\n".join(f"  {stage:18}{module.__doc__}" for stage, module in _STAGES.items())
    usage = f"Usage: advtext STAGE --flags\n\n{stages}\n\n`advtext STAGE --help` lists a stage's flags."
    if name in _STAGES:
        _STAGES[name].main(flags)
    elif name in ("-h", "--help"):
        print(usage)
    else:
        sys.exit(f"Error: there is no stage {name!r}.\n\n{usage}")


if __name__ == "__main__":
    main()

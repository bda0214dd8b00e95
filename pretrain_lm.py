"""Stage 3: pretrain a language model on labelled and unlabelled text."""

from collections.abc import Sequence

from advtext import command
from advtext.settings import PretrainSettings
from advtext.training.stages import pretrain_lm


def main(arguments: Sequence[str] | None = None) -> None:
    command.run(pretrain_lm, PretrainSettings, arguments)


if __name__ == "__main__":
    main()

"""Stage 4: train a classifier, with or without adversarial training."""

from collections.abc import Sequence

from advtext import command
from advtext.settings import ClassifierSettings
from advtext.training.stages import train_classifier


def main(arguments: Sequence[str] | None = None) -> None:
    command.run(train_classifier, ClassifierSettings, arguments)


if __name__ == "__main__":
    main()

"""Stage 5: score a classifier or a language model."""

from collections.abc import Sequence

from advtext import command
from advtext.settings import EvaluationSettings
from advtext.training.evaluation import evaluate


def main(arguments: Sequence[str] | None = None) -> None:
    command.run(evaluate, EvaluationSettings, arguments)


if __name__ == "__main__":
    main()

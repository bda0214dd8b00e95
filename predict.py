"""Label the rows of a CSV file with a trained classifier."""

from collections.abc import Sequence

from advtext import command
from advtext.settings import PredictionSettings
from advtext.training.prediction import predict


def main(arguments: Sequence[str] | None = None) -> None:
    command.run(predict, PredictionSettings, arguments)


if __name__ == "__main__":
    main()

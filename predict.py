"""Label the rows of a file with a trained classifier."""

from collections.abc import Sequence

from advtext import command
from advtext.inference.prediction import predict
from advtext.settings import PredictionSettings


def main(arguments: Sequence[str] | None = None) -> None:
    command.run(predict, PredictionSettings, arguments)


if __name__ == "__main__":
    main()

"""Turn a checkpoint of Google's release into a run's folder."""

from collections.abc import Sequence

from advtext import command
from advtext.settings import ConversionSettings
from advtext.training.conversion import convert


def main(arguments: Sequence[str] | None = None) -> None:
    command.run(convert, ConversionSettings, arguments)


if __name__ == "__main__":
    main()

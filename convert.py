"""Turn a model of Google's release or of fastai into a run's folder."""

from collections.abc import Sequence

from advtext import command
from advtext.importers.conversion import convert
from advtext.settings import ConversionSettings


def main(arguments: Sequence[str] | None = None) -> None:
    command.run(convert, ConversionSettings, arguments)


if __name__ == "__main__":
    main()

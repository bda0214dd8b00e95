"""Write a classifier as a .keras file or a SavedModel."""

from collections.abc import Sequence

from advtext import command
from advtext.inference.prediction import export
from advtext.settings import ExportSettings


def main(arguments: Sequence[str] | None = None) -> None:
    command.run(export, ExportSettings, arguments)


if __name__ == "__main__":
    main()

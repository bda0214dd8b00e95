"""From CSV files to a classifier in one command, within a time budget."""

from collections.abc import Sequence

from advtext import command
from advtext.recipes.fit import fit
from advtext.settings import FitSettings


def main(arguments: Sequence[str] | None = None) -> None:
    command.run(fit, FitSettings, arguments)


if __name__ == "__main__":
    main()

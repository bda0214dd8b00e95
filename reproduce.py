"""Run every row of a paper's table, and write its report."""

from collections.abc import Sequence

from advtext import command
from advtext.recipes.reproduce import reproduce
from advtext.settings import ReproductionSettings


def main(arguments: Sequence[str] | None = None) -> None:
    command.run(reproduce, ReproductionSettings, arguments)


if __name__ == "__main__":
    main()

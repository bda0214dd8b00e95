"""Run one of the paper's tables."""

from collections.abc import Sequence

from advtext import command
from advtext.recipes.reproduce import reproduce
from advtext.settings import ReproductionSettings


def main(arguments: Sequence[str] | None = None) -> None:
    command.run(reproduce, ReproductionSettings, arguments)


if __name__ == "__main__":
    main()

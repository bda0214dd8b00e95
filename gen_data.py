"""Stage 2: encode the documents as word ids."""

from collections.abc import Sequence

from advtext import command
from advtext.data.stages import gen_data
from advtext.settings import CorpusSettings


def main(arguments: Sequence[str] | None = None) -> None:
    command.run(gen_data, CorpusSettings, arguments)


if __name__ == "__main__":
    main()

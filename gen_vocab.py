"""Stage 1: count words and write the vocabulary."""

from collections.abc import Sequence

from advtext import command
from advtext.data.stages import gen_vocab
from advtext.settings import VocabularySettings


def main(arguments: Sequence[str] | None = None) -> None:
    command.run(gen_vocab, VocabularySettings, arguments)


if __name__ == "__main__":
    main()

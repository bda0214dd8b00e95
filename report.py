"""Write the paper's tables beside the results of reproduce."""

from collections.abc import Sequence

from advtext import command
from advtext.reports.page import report
from advtext.settings import ReportSettings


def main(arguments: Sequence[str] | None = None) -> None:
    command.run(report, ReportSettings, arguments)


if __name__ == "__main__":
    main()

"""The lines and captions that all of reproduce's tables share."""

import statistics

from advtext.recipes import published
from advtext.recipes.result import Result
from advtext.recipes.rows import EPSILON, KEEP
from advtext.recipes.tables import ROWS
from advtext.reports.markdown import escaped

Rows = dict[str, list[Result]]  # Each row's results, by seed.

HEADER = [
    "method",
    "published",
    "ours",
    "difference",
    "95% interval",
    "p",
    "epsilon",
    "keep",
    "seeds",
    "minutes",
]
SCALES = {
    "paper": "the paper's sizes",
    "cpu": "a **reduced model**",
    "smoke": "a **tiny model**, whose errors mean nothing",
}


def describe_data(result: Result) -> tuple[bool, str]:
    counts = result.documents
    ours, theirs = (counts["train"] + counts["valid"], counts["test"]), published.DOCUMENTS[result.dataset]
    # Elec's files hold 25,000 a side. The paper counts them without repeats.
    is_whole = all(abs(count / paper - 1) < 0.01 for count, paper in zip(ours, theirs, strict=False))
    text = (
        "The data has {train:,} training, {valid:,} validation, {test:,} test and {unlabeled:,} unlabelled "
        "documents. ".format(**counts)
    )
    text += "The paper has {:,} labelled, {:,} test and {:,} unlabelled ones.".format(*theirs)
    if is_whole and theirs[2] and not counts["unlabeled"]:
        text += " **So ours lacks the unlabelled text behind the published errors.**"
    if result.examples < counts["test"]:
        text += f" A sample of {result.examples:,} was tested."
    return is_whole, text + ("" if is_whole else " **So ours cannot be compared with the published errors.**")


def data_name(dataset: str, is_whole: bool) -> str:
    return published.NAMES[dataset] if is_whole else f"a subset of or stand-in for {published.NAMES[dataset]}"


def describe_machines(rows: Rows) -> str:
    machines = (run.machine for runs in rows.values() for run in runs)
    names = {
        ", ".join([f"{each['cores']} core{'s' * (each['cores'] > 1)} of {each['processor']}", *each["gpus"]])
        for each in machines
    }
    return escaped(" and ".join(sorted(names)))


def line(name: str, rows: Rows, error: float | None, comparable: bool, against: str) -> list[object]:
    from advtext.reports.significance import interval, paired_p  # SciPy's statistics are slow to import.

    start: list[object] = [ROWS[name].title, f"{error:.2f}" if error else ""]
    if not (runs := rows.get(name)):
        return [*start, "not run"]
    ours, others = statistics.fmean(run.error_percent for run in runs), rows.get(against, [])
    pairs = [(run.mistakes(), other.mistakes()) for run in runs for other in others if run.seed == other.seed]
    method = runs[0].settings["adv_training_method"]

    def chosen(flag: str) -> str:
        return ", ".join(f"{value:g}" for value in sorted({run.settings[flag] for run in runs}))

    return [
        *start,
        f"**{ours:.2f}**",
        f"{ours - error:+.2f}" if error and comparable else "",
        "{:.2f} to {:.2f}".format(*interval([run.mistakes() for run in runs])),
        f"{paired_p(*zip(*pairs, strict=True)):.2g}" if pairs and name != against else "",
        "" if method == "none" else chosen(EPSILON),
        chosen(KEEP),
        ", ".join(str(run.seed) for run in runs),
        f"{statistics.fmean(run.seconds for run in runs) / 60:.1f}",
    ]

"""The stage that turns another tool's model into a run's folder."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from advtext.errors import UserError
from advtext.files import exclusive
from advtext.importers import fastai, release
from advtext.settings import ConversionSettings
from advtext.training.run_folder import CLASSIFY, PRETRAIN, Description, Progress, RunFolder

_OWN_FLAGS = {"classes": "release", "normalize_embeddings": "release", "direction": "fastai"}


def convert(given: Mapping[str, Any]) -> None:
    """Writes a model of Google's release, or an AWD-LSTM language model of fastai, as a run's folder."""
    settings = ConversionSettings(**given)
    for flag in sorted(set(given) & set(_OWN_FLAGS)):
        if _OWN_FLAGS[flag] != settings.source:
            raise UserError(f"--{flag} needs --source={_OWN_FLAGS[flag]}.")
    run = RunFolder(Path(settings.output_dir))
    run.check_is_free("output_dir")
    model = (fastai if settings.source == "fastai" else release).read(settings)
    stage, groups = (
        CLASSIFY if model.classes else PRETRAIN,
        {"weights": model.weights, "averages": model.averages},
    )
    with exclusive(run.path):
        description = Description(
            stage, model.sizes.decisive(), model.classes, model.vocabulary.digest, "", None
        )
        run.create(description, model.vocabulary, model.tokenization.decisive())
        arrays = {f"{group}/{name}": each[name] for group, each in groups.items() for name in each}
        run.save(arrays, Progress(model.step))
    kind = f"classifier of {', '.join(model.classes)}" if model.classes else "language model"
    print(f"Wrote a {' and '.join(model.sizes.directions)} {kind} to {run.path}.")

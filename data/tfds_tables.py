"""A data set of tensorflow-datasets, as tables."""

import functools
import os
from typing import Any

from advtext.data.tables import Table, cell
from advtext.errors import UserError

PREFIX = "tfds:"


def is_tfds_name(name: str) -> bool:
    return name.startswith(PREFIX)


def companion(name: str, split: str) -> str:
    """The name of another split of the same data set, if it has that one."""
    if not is_tfds_name(name) or "#" in name or split not in _prepared(name.removeprefix(PREFIX)).info.splits:
        return ""
    return f"{name}#{split}"


def open_split(name: str, usual_split: str) -> Table:
    """Of tfds:NAME or tfds:NAME#SPLIT."""
    import tensorflow_datasets as tfds

    dataset, _, split = name.removeprefix(PREFIX).partition("#")
    builder, split = _prepared(dataset), split or usual_split
    if split not in builder.info.splits:
        raise UserError(f"{dataset} has no split {split!r}. It has {', '.join(builder.info.splits)}.")
    kinds = (tfds.features.Text, tfds.features.ClassLabel, tfds.features.Tensor)
    features = {
        key: it for key, it in builder.info.features.items() if isinstance(it, kinds) and not it.shape
    }

    def shown(key: str, value: Any) -> str:
        if isinstance(features[key], tfds.features.ClassLabel):
            return features[key].int2str(value) if value >= 0 else ""
        return cell(value)

    batches = builder.as_dataset(split).map(lambda row: {key: row[key] for key in features}).batch(1024)
    rows = (
        list(map(shown, features, values))
        for batch in batches.as_numpy_iterator()
        for values in zip(*(batch[key].tolist() for key in features), strict=True)
    )
    return Table("tensorflow-datasets", enumerate(rows, 1), list(features))


@functools.cache
def _prepared(dataset: str) -> Any:
    import tensorflow_datasets as tfds

    try:
        builder = tfds.builder(dataset, data_dir=os.environ.get("TFDS_DATA_DIR"))
        if not builder.is_prepared():
            builder.download_and_prepare()
    except (
        Exception
    ) as error:  # The name, the network and the data set's own code each fail in their own way.
        reason = str(error).strip().partition("\n")[0][:200]
        raise UserError(
            f"tensorflow-datasets could not prepare {dataset} ({type(error).__name__}: {reason})"
        ) from None
    return builder

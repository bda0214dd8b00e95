"""IMDB through tensorflow-datasets."""

import os
from pathlib import Path

from advtext.errors import UserError


def fetch_imdb() -> Path:
    """The aclImdb folder, downloaded, verified and unpacked in tensorflow-datasets' cache.

    The prepared `imdb_reviews` records have lost the file names that define the validation split,
    so this takes the archive that they are made from.
    """
    import tensorflow_datasets as tfds
    from tensorflow_datasets.core.download import downloader

    # Its ten retries would keep someone who is offline waiting for over three minutes.
    downloader.MAX_RETRIES = 4
    url_infos = tfds.builder_cls("imdb_reviews").url_infos
    (url,) = url_infos
    downloads = Path(os.environ.get("TFDS_DATA_DIR", tfds.core.constants.DATA_DIR)).expanduser() / "downloads"
    manager = tfds.download.DownloadManager(
        download_dir=downloads,
        manual_dir=downloads / "manual",
        url_infos=url_infos,
        dataset_name="imdb_reviews",
    )
    try:
        return Path(manager.download_and_extract(url)) / "aclImdb"
    except Exception as error:  # The network, the checksum and the archive each fail in their own way.
        reason = str(error).partition("\n")[0][:200]
        raise UserError(
            f"Could not fetch IMDB ({type(error).__name__}: {reason}).\n"
            f"To supply it by hand, download {url}, unpack it with `tar -xf aclImdb_v1.tar.gz`, "
            "and pass --imdb_input_dir=aclImdb."
        ) from None

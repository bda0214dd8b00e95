"""The public data sets, downloaded, verified and unpacked in tensorflow-datasets' cache."""

import os
from pathlib import Path
from typing import NamedTuple

from advtext.errors import UserError


class Archive(NamedTuple):
    url: str
    size: int
    sha256: str
    folder: str


# IMDB's prepared records in tensorflow-datasets lack the file names that define the validation split.
ARCHIVES = {
    "imdb": Archive(
        "http://ai.stanford.edu/~amaas/data/sentiment/aclImdb_v1.tar.gz",
        84_125_825,
        "c40f74a18d3b61f90feba1e17730e0d38e8b97c05fde7008942e91923d1658fe",
        "aclImdb",
    ),
    "rt": Archive(
        "https://www.cs.cornell.edu/people/pabo/movie-review-data/rt-polaritydata.tar.gz",
        487_770,
        "a05befe52aafda71d458d188a1c54506a998b1308613ba76bbda2e5029409ce9",
        "rt-polaritydata",
    ),
    "dbpedia": Archive(
        "https://s3.amazonaws.com/fast-ai-nlp/dbpedia_csv.tgz",
        68_341_743,
        "42db5221ddedddb673a4cabcc5f3a7d869714c878bcfe4ba94b29d14aa38e417",
        "dbpedia_csv",
    ),
}


def fetch(dataset: str) -> Path:
    import tensorflow_datasets as tfds
    from tensorflow_datasets.core.download import downloader

    # Its ten retries would keep someone who is offline waiting for over three minutes.
    downloader.MAX_RETRIES = 4
    url, size, sha256, folder = ARCHIVES[dataset]
    name = url.rpartition("/")[2]
    downloads = Path(os.environ.get("TFDS_DATA_DIR", tfds.core.constants.DATA_DIR)).expanduser() / "downloads"
    manager = tfds.download.DownloadManager(
        download_dir=downloads,
        manual_dir=downloads / "manual",
        url_infos={url: tfds.download.checksums.UrlInfo(size, sha256, name)},
        dataset_name="imdb_reviews" if dataset == "imdb" else dataset,  # Shares the copy that tfds.load made.
    )
    try:
        return Path(manager.download_and_extract(url)) / folder
    except Exception as error:  # The network, the checksum and the archive each fail in their own way.
        reason = str(error).partition("\n")[0][:200]
        raise UserError(
            f"Could not fetch {folder} ({type(error).__name__}: {reason}).\n"
            f"To supply it by hand, download {url}, unpack it with `tar -xf {name}`, "
            f"and pass --{dataset}_input_dir={folder} (to reproduce, --input_dir={folder})."
        ) from None

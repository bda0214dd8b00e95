"""The public data sets, downloaded, verified and unpacked in tensorflow-datasets' cache."""

import os
from pathlib import Path
from typing import NamedTuple

from advtext.errors import UserError


class Archive(NamedTuple):
    url: str
    size: int
    sha256: str
    folder: str  # Within it. A file that is no archive has none.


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
    "ag_news": Archive(
        "https://drive.google.com/uc?export=download&id=0Bz8a_Dbh9QhbUDNpeUdjb0wxRms",
        11_784_327,
        "4e2fc37d369e6e317a8b62d0d2f11d379f8c3dde60c07c35a46b069a246498ad",
        "ag_news_csv",
    ),
    "yelp_polarity": Archive(
        "https://s3.amazonaws.com/fast-ai-nlp/yelp_review_polarity_csv.tgz",
        166_373_201,
        "528f22e286cad085948acbc3bea7e58188416546b0e364d0ae4ca0ce666abe35",
        "yelp_review_polarity_csv",
    ),
    "train_5500.label": Archive(
        "http://cogcomp.org/Data/QA/QC/train_5500.label",
        335_858,
        "9e4c8bdcaffb96ed61041bd64b564183d52793a8e91d84fc3a8646885f466ec3",
        "",
    ),
    "TREC_10.label": Archive(
        "http://cogcomp.org/Data/QA/QC/TREC_10.label",
        23_354,
        "033f22c028c2bbba9ca682f68ffe204dc1aa6e1cf35dd6207f2d4ca67f0d0e8e",
        "",
    ),
    "wikitext": Archive(
        "https://wikitext.smerity.com/wikitext-103-v1.zip",
        190_229_076,
        "242ba0f20b329cfdf1ccc61e9e9e5b59becf189db7f7a81cd2a0e2fc31539590",
        "wikitext-103",
    ),
}


def fetch(dataset: str, by_hand: str = "") -> Path:
    """`by_hand` says what to do with a copy, where that is not to name its folder."""
    import tensorflow_datasets as tfds
    from tensorflow_datasets.core.download import downloader

    # Its ten retries would keep someone who is offline waiting for over three minutes.
    downloader.MAX_RETRIES = 4
    url, size, sha256, folder = ARCHIVES[dataset]
    name = f"{folder}.tar.gz" if "?" in url else url.rpartition("/")[2]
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
        by_hand = by_hand or (
            f"unpack it with `tar -xf {name}`, "
            f"and pass --{dataset}_input_dir={folder} (to reproduce, --input_dir={folder})"
        )
        raise UserError(
            f"Could not fetch {folder or name} ({type(error).__name__}: {reason}).\n"
            f"To supply it by hand, download {url}, {by_hand}."
        ) from None

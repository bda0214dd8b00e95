"""This process's role in the cluster that TF_CONFIG describes. It needs no TensorFlow."""

import json
import os

from advtext.errors import UserError


def is_chief() -> bool:
    """Whether this process is the one that writes the run's folder."""
    if not (text := os.environ.get("TF_CONFIG")):
        return True
    try:
        config = json.loads(text)
        cluster, job, index = config["cluster"], config["task"]["type"], int(config["task"]["index"])
        valid = set(cluster) <= {"chief", "worker"} and 0 <= index < len(cluster[job])
    except (ValueError, KeyError, TypeError):
        valid = False
    if not valid:
        raise UserError(
            "TF_CONFIG must list workers and name this one, like "
            '{"cluster": {"worker": ["a:2222", "b:2222"]}, "task": {"type": "worker", "index": 0}}.'
        )
    return (job, index) == ("chief" if "chief" in cluster else "worker", 0)

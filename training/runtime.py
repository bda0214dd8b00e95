"""The machine, and TensorFlow's start. That takes seconds, so stages check their input first."""

import os
import platform
from pathlib import Path
from typing import Any


def start_tensorflow() -> None:
    os.environ["KERAS_BACKEND"] = "tensorflow"
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # XLA does not use these kernels, and they announce themselves whatever the log level.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
    # Keeps a step's scratch memory for the next one. Faulting it in again costs a third of a small step.
    os.environ.setdefault("TF_CPU_ALLOCATOR_USE_BFC", "true")
    import tensorflow as tf

    # It takes the compiling of several models in one process for a mistake, and says so at length.
    tf.get_logger().addFilter(lambda record: "retracing" not in record.getMessage())
    # GPUs otherwise round float32 factors to 10 bits, which is coarser than VAT's probe.
    tf.config.experimental.enable_tensor_float_32_execution(False)


def cores() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    text = cpuinfo.read_text() if cpuinfo.exists() else ""
    names = (line.partition(": ")[2] for line in text.splitlines() if line.startswith("model name"))
    # Virtual machines give one name to several generations, and these instructions double the speed.
    return next(names, platform.processor()) + " with AVX-512" * ("avx512f" in text)


def machine() -> dict[str, Any]:
    import tensorflow as tf

    details = map(tf.config.experimental.get_device_details, tf.config.list_physical_devices("GPU"))
    gpus = [each.get("device_name", "a GPU") for each in details]
    return {"processor": processor(), "cores": cores(), "gpus": gpus, "tensorflow": tf.__version__}

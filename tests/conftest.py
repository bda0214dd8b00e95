import os

import hypothesis
import pytest
from support import prepare

from advtext.training.runtime import start_tensorflow

# Tiny models spend their time compiling, so the machine code is left unoptimised.
os.environ.setdefault(
    "XLA_FLAGS",
    "--xla_backend_optimization_level=0 --xla_llvm_disable_expensive_passes=true "
    "--xla_cpu_opt_preset=FAST_COMPILE --xla_cpu_parallel_codegen_split_count=1 "
    "--xla_backend_extra_options=xla_cpu_disable_new_fusion_emitters",
)
start_tensorflow()
hypothesis.settings.register_profile("quick", deadline=None, derandomize=True, database=None, max_examples=40)
hypothesis.settings.load_profile("quick")


@pytest.fixture(scope="session")
def two_classes(tmp_path_factory):
    """A data folder. Tests must not change it."""
    return prepare(tmp_path_factory.mktemp("two_classes"), [1, 2])


@pytest.fixture(scope="session")
def three_classes(tmp_path_factory):
    return prepare(tmp_path_factory.mktemp("three_classes"), [3, 7, 40])

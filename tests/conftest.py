import os

import pytest

from corner_metadrive import Library
from corner_metadrive.compiled import kernel_folder


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    os.environ["NUMBA_CACHE_DIR"] = str(kernel_folder().parent)  # compiling takes a minute, so that is kept
    os.environ["CORNER_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def bundled():
    return Library.open()

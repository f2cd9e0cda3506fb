"""The package in python/, over this build's library."""

import importlib

import pytest


@pytest.fixture(scope="session")
def environment(build, root, tmp_path_factory):
    return {
        "TWILL_LIBRARY": str(build / "libtwill.so"),
        "TWILL_CACHE": str(tmp_path_factory.mktemp("cache")),
        "TORCHINDUCTOR_CACHE_DIR": str(tmp_path_factory.mktemp("inductor")),
        "PYTHONPATH": str(root / "python"),
    }


@pytest.fixture(scope="module")
def twill(environment):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in environment.items():
            patch.setenv(name, value)
        patch.syspath_prepend(environment["PYTHONPATH"])
        yield importlib.import_module("twill")


@pytest.fixture(scope="module")
def torch(twill):
    return importlib.import_module("torch")

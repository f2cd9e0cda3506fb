import json
import shutil

import pytest


@pytest.fixture(autouse=True)
def disassembler():
    if not shutil.which("nvdisasm"):
        pytest.skip("needs nvdisasm, which tools/setup --tests installs")


@pytest.fixture(scope="session")
def simulated(twillc):
    def run(*words):
        return json.loads(twillc("replay", *words, "--format=json").stdout)["simulated"]

    return run

"""Small kernels that each show one kind of fault. `run` compares each with its sequential meaning."""

from pathlib import Path

import pytest

FILES = sorted((Path(__file__).parent / "regressions").glob("*.yaml"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_is_right_with_late_completion(twillc, path):
    report = twillc("run", path, "--completion=latest", "--sms=2").stdout
    assert ": ok" in report
    assert "C75" not in report and "no spills" in report

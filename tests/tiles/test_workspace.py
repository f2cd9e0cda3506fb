"""The generated launcher's workspace and grid, through the host compiler and the mock of the CUDA runtime.

The kernel is a graph's, edited so that each token is the number of the block that made it.
"""

import ctypes
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import plans
import pytest
from compiled import Compiled
from launchers import link_to_mock

pytestmark = pytest.mark.skipif(not shutil.which("nvcc"), reason="needs the CUDA toolkit's headers")

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
FIGURE1 = ROOT / "examples/graphs/figure1.yaml"
INVALID_VALUE, LAUNCH_FAILURE = 1, 719
TILES, OPS, SMS = 30, 3, 4


class Launcher:
    def __init__(self, build, folder, generated_with, linked_with=None, path=FIGURE1):
        with Compiled(build, path, generated_with) as kernel:
            text = kernel.cuda.replace("return token;", "return blockIdx.x;")
        (folder / "k.cu").write_text(text)
        with Compiled(build, path, linked_with or generated_with, f"source={folder}/k.cu") as kernel:
            self.ptx, self.entry = kernel.ptx, f"{path.stem}_kernel"
        link_to_mock(build, folder, self.entry, defines=["-DTWILL_LINKED_POLICY"] if linked_with else [])
        self.library, self.struct = ctypes.CDLL(folder / "k.so"), plans.struct_of(text)
        self.library.mock_upload.restype = ctypes.c_uint64

    def __enter__(self):
        self.library.mock_open(self.ptx.encode(), self.entry.encode(), SMS)
        return self

    def __exit__(self, *_):
        self.library.mock_close()

    def upload(self, array):
        return self.library.mock_upload(array.ctypes, ctypes.c_size_t(array.nbytes))

    def download(self, address, array):
        self.library.mock_download(array.ctypes, ctypes.c_uint64(address), ctypes.c_size_t(array.nbytes))
        return array

    def blocks(self, error=0, **fields):
        """The block that ran each work tile, or -1."""
        fields = {"tiles": TILES, "trips": 1} | fields
        tokens = np.full((fields["tiles"], OPS, fields["trips"]), -1, np.int32)
        arguments = self.struct(tokens=self.upload(tokens), **fields)
        assert self.library.figure1_launch(ctypes.byref(arguments), None) == error
        return self.download(arguments.tokens, tokens)[:, 0, 0].tolist()

    def plans(self, devices=1, **fields):
        arguments = ctypes.byref(self.struct(**{"tiles": TILES, "trips": 1} | fields))
        words = np.zeros((devices, self.library.figure1_plan_bytes(arguments) // 4), np.uint32)
        assert self.library.figure1_plan(arguments, devices, words.ctypes) == 0
        return words


def expected_blocks(keeps_stealing):
    """The emulator runs each block to its end before the next. The first four start with their own."""
    blocks, block = list(range(SMS)), 0
    while len(blocks) < TILES:
        if block >= SMS:
            blocks.append(block)
        stolen, tile = 0, blocks.index(block)
        while len(blocks) < TILES and keeps_stealing(stolen, tile):
            stolen, tile = stolen + 1, len(blocks)
            blocks.append(block)
        block += 1
    return blocks


@pytest.mark.parametrize(
    ("generated_with", "linked_with", "keeps_stealing"),
    [
        ("policy=greedy", None, lambda stolen, tile: True),
        ("policy=at-most-2", None, lambda stolen, tile: stolen < 2),
        (
            "policy=greedy",
            f"policy={HERE}/scattered.cu",
            lambda stolen, tile: (tile * 7 + stolen + TILES) % 3,
        ),
    ],
    ids=["greedy", "at-most-2", "linked"],
)
def test_blocks_steal_until_their_policy_stops_them(
    build, tmp_path, generated_with, linked_with, keeps_stealing
):
    """One workspace serves launch after launch. With none, the work tiles are dealt in turn."""
    with Launcher(build, tmp_path, generated_with, linked_with) as launcher:
        counter = np.zeros(1, np.uint64)
        workspace = launcher.upload(counter)
        for _ in range(2):
            assert launcher.blocks(workspace=workspace) == expected_blocks(keeps_stealing)
            assert launcher.download(workspace, counter) == 0
        assert launcher.blocks(workspace=workspace, tiles=3) == [0, 1, 2]
        assert launcher.blocks() == [tile % SMS for tile in range(TILES)]
        launcher.blocks(INVALID_VALUE, workspace=workspace + 4)


def test_blackwell_steals_with_no_workspace(build, tmp_path):
    """X is zero, so each work tile adds the trips of its outer loop to Y."""
    rows, y = np.int32([3, 0, 1, 2, -1, 2, 1, 4, 1]), np.zeros((9, 64, 32), np.float32)
    with Launcher(build, tmp_path, "machine=b200", path=HERE / "ragged.yaml") as launcher:
        tensors = {"ROWS": rows, "X": np.zeros((64, 80), np.float32), "Y": y}
        arguments = launcher.struct(G=9, N=2, **{name: launcher.upload(t) for name, t in tensors.items()})
        assert not hasattr(arguments, "workspace")
        assert launcher.library.ragged_launch(ctypes.byref(arguments), None) == 0
        assert (rows.clip(0) == launcher.download(arguments.Y, y).T).all()


@pytest.fixture(scope="module")
def planned(build, tmp_path_factory):
    return Launcher(build, tmp_path_factory.mktemp("planned"), "tiles=planned")


def test_one_plan_serves_many_launches(planned):
    with planned:
        workspace = planned.upload(planned.plans())
        for _ in range(2):
            assert planned.blocks(workspace=workspace) == [tile % SMS for tile in range(TILES)]


def test_devices_share_the_work_tiles(planned):
    with planned:
        shares = [planned.blocks(workspace=planned.upload(plan), sms=3) for plan in planned.plans(2, sms=3)]
    assert all((first < 0) != (second < 0) for first, second in zip(*shares, strict=True))
    assert [Counter(share) for share in shares] == [{-1: 15, 0: 5, 1: 5, 2: 5}] * 2


@pytest.mark.parametrize("change", [{"trips": 2}, {"tiles": TILES + 1}, {"sms": 2}], ids=str)
def test_a_plan_for_another_launch_stops_the_kernel(planned, change):
    with planned:
        assert set(planned.blocks(LAUNCH_FAILURE, workspace=planned.upload(planned.plans()), **change)) == {
            -1
        }


def test_a_planned_kernel_needs_its_plan(planned):
    with planned:
        planned.blocks(INVALID_VALUE)
        assert planned.blocks(tiles=0) == []

"""Every wait, arrive and fence of a generated kernel is needed, and the checker knows it."""

import re
from pathlib import Path

import pytest
from compiled import Compiled
from mutation import survivors

ROOT = Path(__file__).resolve().parents[2]

JOINED = ("attention", "__syncwarp();")
ATTENTION = ["H=1 SQ=129 SK=300", "H=1 SQ=129 SK=1500", "H=5 SQ=129 SK=300", "H=9 SQ=129 SK=1"]
ATTENTION += ["H=9 SQ=129 SK=0", "H=1 SQ=1 SK=1500"]
GEMM = ["M=129 N=160 K=128", "M=129 N=160 K=1280", "M=768 N=160 K=192"]

# name: the sizes of a short loop; of one that goes round every ring; and of many work tiles. Most grids are
# even, so that clusters form, and the last trip is masked.
SIZES = {
    **{f"attention{kind}": ATTENTION for kind in ("", "_sinks", "_softcap")},
    **{f"attention{kind}": [*ATTENTION, "H=1 SQ=129 SK=2700"] for kind in ("_bias", "_fp8")},
    **{f"gemm{kind}": [*GEMM, "M=128 N=128 K=1280"] for kind in ("_fp8_blockwise", "_rmsnorm")},
    "gemm_w4a16": [*GEMM, "M=1536 N=160 K=64", "M=128 N=128 K=1280"],
    "attention_backward": ["SQ=128 SK=129", "SQ=576 SK=129", "H=4 SQ=128 SK=129", "H=5 SQ=192 SK=128"],
    "attention_causal": [
        "SQ=128 SK=400",
        "SQ=129 SK=1200 WINDOW=900",
        "G=6 SQ=129 SK=400",
        "G=6 SQ=129 SK=0",
        "G=1 SQ=129 SK=1200",
    ],
    "attention_packed": ["B=1 H=2 LONGEST=256", "H=2 LONGEST=512"],
    "attention_paged": ["B=1", "HK=4", "B=1 HK=7", "HK=7"],
    "conv2d": ["H=2 C=64 K=256", "H=4 C=64 K=256"],
    "gemm": ["M=129 N=264 K=128", "M=129 N=264 K=640", "M=768 N=264 K=192"],
    "gemm_grouped": ["G=1 K=128", "G=1 K=1280", "", "G=1 LONGEST=128 N=128 K=1280"],
    "gemm_split_k": ["M=129 K=128 SPLITS=1", "M=129 K=1280 SPLITS=1", "M=129 K=768"],
    "layer_norm_statistics": ["M=65 N=304", "M=65 N=2504", "M=640 N=304"],
    "linear_attention": ["H=1 S=128", "H=1 S=640", "H=4 S=128", "H=4 S=192", "H=9 S=64"],
    "linear_cross_entropy": [
        "VOCABULARY=200 D=128",
        "VOCABULARY=300 D=640",
        "TOKENS=1280 VOCABULARY=300 D=64",
    ],
    "mla_decode": ["B=1 H=128 S=576", "B=3 H=256 S=576"],
    "swiglu": GEMM,
}

# Those sizes are for these tiles, where an example's own are larger.
PARAMS = {
    **{
        f"attention{kind}": "BM=128"
        for kind in ("", "_bias", "_causal", "_fp8", "_packed", "_sinks", "_softcap")
    },
    **{f"gemm{kind}": "BM=128 BN=128 BK=64" for kind in ("_grouped", "_rmsnorm", "_w4a16")},
    "gemm_fp8_blockwise": "BM=128",
}

# Long, odd counts of trips with the last one masked reach all of mla_decode's loops. Only a run of work tiles
# with no trips needs its wait for a free accumulator, or attention_paged's.
TABLES = {"mla_decode": ("[256, 70]", "[550, 420, 0]"), "attention_paged": ("[200, 1, 128]", "[200, 0, 1]")}

# Groups that split a tile by columns meet several times a trip, so that one ring's waits imply another's.
# The generator keeps these, and no other wait may survive.
BY_COLUMNS = {"o_ring.acquire", "m_ring.acquire", "o_last_0_ring.acquire", "o_last_1_ring.acquire"}
IMPLIED = {
    **{(f"attention_{kind}", "b200"): BY_COLUMNS for kind in ("fp8", "softcap")},
    ("attention_bias", "b200"): BY_COLUMNS | {"group0 l_ring.acquire"},
    # Its operand was written before the fence of the MMA before it.
    ("attention_backward", "h100"): {"do_dv tw::mma_fence"},
    # The loader refills a piece only after it has waited for another, which is released later.
    ("mla_decode", "h100"): {"tw::mma_wait<1>(); // s.mma", "tw::mma_wait<1>(); // s.mma.v2"},
    # The group has waited for `q` before it copies a part of it to tensor memory.
    ("mla_decode", "b200"): {"o_last_0_ring.acquire", "o_last_1_ring.acquire", "issuer q_ring.await"},
    # The second issuer relays only after it has allocated. The emulator's lanes keep together by themselves.
    ("gemm_mxfp8", "b200"): {"gemm_mxfp8_body __syncthreads", "__syncwarp"},
    # The second group hears from the first before its own fence and release.
    ("layer_norm_statistics", "h100"): {"group0 tw::fence_async"},
    ("layer_norm_statistics", "b200"): {"group0 tw::fence_async"},
}


def with_harder_tables(path):
    old, new = TABLES.get(path.stem, ("", ""))
    assert old in path.read_text()
    return path.read_text().replace(old, new)


def names_of(mutant):
    """By which IMPLIED may list it."""
    call = mutant.statement.split("(")[0]
    return {call, f"{mutant.scope} {call}", mutant.statement}


def belongs_to_its_signal(mutant):
    """The ISA's patterns have the lanes join before one of them signals, and a fence beside each wait and
    signal on tensor memory. The generator keeps these even where a neighbour's would serve.
    Attention's `__syncwarp` and GEMM's fences have no such neighbours, and show that they are checked.
    """
    fences = mutant.scope in ("acquire", "release") and mutant.statement.startswith("fence_")
    return fences or (mutant.scope.startswith("group") and mutant.statement == "__syncwarp();")


def follows_cutlass(mutant):
    """Where the ISA is unclear the generator fences as CUTLASS does, and the emulator asks for less."""
    ends_pair = mutant.scope == "meet_peer" and mutant.statement in ("fence_cluster();", "__syncwarp();")
    return (
        ends_pair
        or mutant.scope in ("fence_barriers", "fence_cluster")
        or "fence_barriers" in mutant.statement
    )


def check(build, folder, path, sizes, params="", machine="h100", *options):
    short, *others = sizes
    runs = [(short, "latest"), *((long, when) for when in ("latest", "earliest") for long in others)]
    # Beside a seam, only loops of unlike length need the whole prologue and epilogue. See test_overlap.py.
    options = ("tiles=static", "no-overlap", f"machine={machine}", *options)
    with Compiled(build, path, *options, params=params) as kernel:
        count, alive = survivors(kernel, runs, folder)
    print(f"{path.stem}: {count} mutants, {len(alive)} survive")

    alive = [m for m in alive if not follows_cutlass(m)]
    if path.stem != "gemm":
        alive = [m for m in alive if not belongs_to_its_signal(m) or (path.stem, m.statement) == JOINED]
    implied = IMPLIED.get((path.stem, machine), set())
    assert implied <= {name for m in alive for name in names_of(m)}, "IMPLIED lists a wait that is needed"
    alive = [m for m in alive if not names_of(m) & implied]
    assert count >= 10 and not alive, "\n".join(f"{m.line} {m.scope}: {m.statement}" for m in alive)


def test_gemm(build, tmp_path, machine):
    check(build, tmp_path, ROOT / "examples/gemm.yaml", GEMM, machine=machine)


@pytest.mark.slow
def test_a_pair_that_relays(build, tmp_path):
    sizes = ["M=256 N=256 K=256", "M=256 N=256 K=1792", "M=1280 N=256 K=384"]
    check(build, tmp_path, ROOT / "examples/precision/gemm_mxfp8.yaml", sizes, machine="b200")


@pytest.mark.slow
def test_a_pair_that_computes(build, tmp_path):
    sizes = ["H=1 SQ=129 SK=150", "H=1 SQ=129 SK=1700", "H=5 SQ=129 SK=150", *ATTENTION[3:]]
    params = "BM=128 BN=64 D=64"
    check(build, tmp_path, ROOT / "examples/attention.yaml", sizes, params, "b200", "choose=mma.blocks=2")


@pytest.mark.parametrize("machine", ["h100", pytest.param("b200", marks=pytest.mark.slow)])
def test_a_small_attention(build, tmp_path, machine):
    sizes = ["H=1 SQ=129 SK=150", "H=1 SQ=129 SK=1700", "H=5 SQ=129 SK=150", *ATTENTION[3:]]
    check(build, tmp_path, ROOT / "examples/attention.yaml", sizes, "BM=128 BN=64 D=64", machine)


def test_a_token_kernel(build, tmp_path):
    sizes = ["trips=2 tiles=1", "trips=9 tiles=3", "trips=1 tiles=9"]
    check(build, tmp_path, ROOT / "examples/graphs/attention_hopper.yaml", sizes)


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.yaml")), ids=lambda path: path.stem)
def test_an_example(build, tmp_path, machine, path):
    (tmp_path / path.name).write_text(with_harder_tables(path))
    check(build, tmp_path, tmp_path / path.name, SIZES[path.stem], PARAMS.get(path.stem, ""), machine)


@pytest.mark.parametrize(
    ("joiner", "old", "new"),
    [
        ("all", r"counted < runs;", "false;"),
        ("all", r"ld\.acquire\.gpu", "ld.relaxed.gpu"),
        ("all", r"atom\.acq_rel", "atom.acquire"),
        ("all", r'asm volatile\("bar\.sync.*(?=\n    if \(threadIdx.x == FIRST)', ""),
        ("all", r'asm volatile\("bar\.sync.*(?=\n    return true)', ""),
        ("stream", r"stored == run.count - 1", "true"),
        ("stream", r"ld\.acquire\.gpu", "ld.relaxed.gpu"),
        ("stream", r"red\.release", "red.relaxed"),
        ("stream", r'asm volatile\("bar\.sync.*(?=\n.*\n.*red\.release)', ""),
        ("stream", r'asm volatile\("bar\.sync.*(?=\n.*\n.*st\.relaxed)', ""),
        ("cluster", r"passed = 0; !passed", "passed = 1; !passed"),
        ("cluster", r"arrive\.release\.cluster", "arrive.relaxed.cluster"),
        ("cluster", r"cluster\.sync\(\); // the other runs.*", ""),
    ],
)
@pytest.mark.quick_cases(1)
def test_a_meeting_needs_each_of_its_steps(twillc, tmp_path, joiner, old, new):
    words = ["examples/gemm.yaml", "-DBM=64", "-DBN=64", "-DM=64", "-DN=128", "--split=4", f"--join={joiner}"]
    mutant, count = re.subn(old, new, twillc(*words).stdout)
    assert count == 1
    (tmp_path / "mutant.cu").write_text(mutant)
    twillc("run", *words, "--source", tmp_path / "mutant.cu", status=1)

"""No example's machine code overwrites the A operand of a wgmma in flight."""

import shutil
from pathlib import Path

import pytest
from hazards import overwritten_operands
from sass import disassemble, read_sass

EXAMPLES = sorted(Path(__file__).resolve().parents[2].glob("examples/*.yaml"))
QUICK = ["attention", "attention_backward", "gemm_w4a16"]

# Two groups are committed, and the wait ends only the first.
LOOP = """
.L_x_0:
/*0000*/ {top};
/*0010*/ HGMMA.64x8x16.F32 R24, R4, gdesc[UR4], R24, gsb0 ;
/*0020*/ HGMMA.64x8x16.F32 R28, R8, gdesc[UR4], R28, gsb0 ;
/*0030*/ WARPGROUP.DEPBAR.LE gsb0, 0x1 ;
/*0040*/ {bottom};
/*0050*/ @P0 BRA `(.L_x_0) ;
/*0060*/ WARPGROUP.DEPBAR.LE gsb0, 0x0 ;
/*0070*/ MOV R8, RZ ;
/*0080*/ EXIT ;
"""


@pytest.mark.parametrize(
    ("top", "bottom", "found"),
    [
        ("MOV R4, R8", "MOV R7, R9", []),
        ("NOP", "STS [R8], R9", []),
        ("NOP", "MOV R11, R0", ["MOV"]),
        ("F2FP.F16.F32.PACK_AB R9, R0, R1", "NOP", ["F2FP.F16.F32.PACK_AB"]),
        ("NOP", "SHFL.BFLY PT, R8, R0, 0x1, 0x1f", ["SHFL.BFLY"]),
        ("LDS.64 R6, [R0]", "LDSM.16.M88.4 R6, [R0]", ["LDSM.16.M88.4"]),
    ],
)
def test_what_is_a_hazard(top, bottom, found):
    code = read_sass(LOOP.format(top=top, bottom=bottom))
    assert [instruction.opcode for instruction in overwritten_operands(code)] == found


@pytest.mark.skipif(not shutil.which("nvdisasm"), reason="needs nvdisasm")
@pytest.mark.parametrize(
    ("path", "entry"),
    [
        pytest.param(path, entry, id=f"{path.stem}-{entry}", marks=[] if quick else pytest.mark.slow)
        for path in EXAMPLES
        for entry, quick in [("aligned", path.stem in QUICK), ("unaligned", False)]
    ],
)
@pytest.mark.quick_cases(1)
def test_an_example(twillc, tmp_path, path, entry):
    twillc(path, f"--entry={entry}", "-o", tmp_path / "k.cubin")
    code = read_sass(disassemble(tmp_path / "k.cubin"))
    assert len(code.instructions) > 100 and overwritten_operands(code) == []

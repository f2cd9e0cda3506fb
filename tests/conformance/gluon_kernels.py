"""Kernels in Gluon, Triton's lower level, where a kernel chooses how it reaches tensor memory."""

from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import blackwell


@gluon.jit
def offsets(ROWS: gl.constexpr, COLUMNS: gl.constexpr, layout: gl.constexpr):
    rows = gl.arange(0, ROWS, gl.SliceLayout(1, layout))
    return rows[:, None] * COLUMNS + gl.arange(0, COLUMNS, gl.SliceLayout(0, layout))[None, :]


@gluon.jit
def write(tile, source, SHAPE: gl.constexpr):
    layout: gl.constexpr = blackwell.get_tmem_reg_layout(tile.dtype, tile.shape, tile.layout, 4, SHAPE)
    tile.store(gl.load(source + offsets(tile.shape[0], tile.shape[1], layout)).to(tile.dtype))


@gluon.jit
def read(tile, target, SHAPE: gl.constexpr):
    layout: gl.constexpr = blackwell.get_tmem_reg_layout(tile.dtype, tile.shape, tile.layout, 4, SHAPE)
    gl.store(target + offsets(tile.shape[0], tile.shape[1], layout), tile.load(layout).to(gl.float32))


@gluon.jit
def copy_twice(tile, source, targets, SHAPE: gl.constexpr):
    """In with one shape and out with the plainest; then the other way round."""
    write(tile, source, SHAPE)
    read(tile, targets, "32x32b")
    write(tile, source, "32x32b")
    read(tile, targets + 128 * 16, SHAPE)


@gluon.jit
def copies(source, targets):
    """Eight copies of a 128 x 16 matrix. The last two hold a 16-bit element in each column."""
    words = blackwell.allocate_tensor_memory(
        gl.float32, [128, 16], blackwell.TensorMemoryLayout((128, 16), 1)
    )
    halves = blackwell.allocate_tensor_memory(
        gl.float16, [128, 16], blackwell.TensorMemoryLayout((128, 16), 2)
    )
    copy_twice(words, source, targets, "16x64b")
    copy_twice(words, source, targets + 2 * 128 * 16, "16x128b")
    copy_twice(words, source, targets + 4 * 128 * 16, "16x256b")
    copy_twice(halves, source, targets + 6 * 128 * 16, "16x128b")


@gluon.jit
def in_shared(source, ROWS: gl.constexpr):
    values = gl.load(source + offsets(ROWS, 32, gl.BlockedLayout([1, 8], [8, 4], [4, 1], [1, 0])))
    bits: gl.constexpr = values.dtype.primitive_bitwidth
    return gl.allocate_shared_memory(values.dtype, [ROWS, 32], gl.NVMMASharedLayout(4 * bits, bits), values)


@gluon.jit
def product(a, b, c, M: gl.constexpr):
    """c += a b, of 128 x 32 x 32. MMAs of 128 rows read a from tensor memory; those of 64 share columns."""
    layout: gl.constexpr = blackwell.TensorMemoryLayout((M, 32), 1)
    total = blackwell.allocate_tensor_memory(gl.float32, [128, 32], layout)
    write(total, c, "16x256b")
    if M == 128:
        left = blackwell.allocate_tensor_memory(a.dtype.element_ty, [128, 32], layout)
        write(left, a, "16x128b" if left.dtype == gl.float16 else "16x64b")
    else:
        left = in_shared(a, 128)
    right = in_shared(b, 32)
    done = gl.allocate_shared_memory(gl.int64, [1], blackwell.mbarrier.MBarrierLayout())
    blackwell.mbarrier.init(done, 1)
    blackwell.fence_async_shared()
    gl.thread_barrier()
    blackwell.tcgen05_mma(left, right, total, mbarriers=[done])
    blackwell.mbarrier.wait(done, 0)
    read(total, c, "16x256b")
    blackwell.mbarrier.invalidate(done)

# The first half of the MLP: silu(x @ GATE.T) * (x @ UP.T). W has the one and then the other.
name: gate
params: {T: bf16, BM: 8, BN: 64, BK: 128, WIDE: 8}
sizes: {B: 2, DIM: 64, PARTS: 4, HIDDEN: 96}
scalars: {eps: 1e-5}
tensors:
  NORMED: {type: T, shape: [B, DIM], tile: [BM, BK]}
  SQUARES: {type: f32, shape: [B, PARTS], tile: [BM, WIDE]}
  W: {type: T, shape: [2, HIDDEN, DIM], tile: [BN, BK]}
  H: {type: T, shape: [B, HIDDEN], tile: [BM, BN]}
grid: {j: "cdiv(HIDDEN, BN)"}
loop:
  index: k
  to: cdiv(DIM, BK)
  init: {gate: 0, up: 0}
  ops:
    x: load(NORMED[0, k * BK])
    gate: mma(x, load(W[0, j * BN, k * BK]).T, prev(gate))
    up: mma(x, load(W[1, j * BN, k * BK]).T, prev(up))
after:
  norm: rsqrt(rowsum(load(SQUARES[0, 0])) / DIM + eps)
  out: store(H[0, j * BN], gate * norm * sigmoid(gate * norm) * up * norm)

# The kernel that docs/architecture.md follows through the compiler.
name: small
sizes: {K: 256}
scalars: {gain: 0.5}
tensors:
  A: {type: f16, shape: [64, K], tile: [64, 64]}
  B: {type: f16, shape: [16, K], tile: [16, 64]}
  C: {type: f32, shape: [64, 16], tile: [64, 16]}
loop:
  index: k
  to: cdiv(K, 64)
  init: {acc: 0}
  ops:
    a: load(A[0, k * 64])
    b: load(B[0, k * 64])
    acc: prev(acc) + mma(a, b.T)
after:
  out: store(C[0, 0], acc * gain)

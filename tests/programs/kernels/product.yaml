name: product
params: {BM: 8, BN: 32}
sizes: {R: 20, C: 64}
tensors:
  W: {type: f16, shape: [C, C], tile: [BN, 32]}
  X: {type: f32, shape: [R, C], tile: [BM, 32]}
  Y: {type: f32, shape: [R, C], tile: [BM, BN]}
grid: {i: "cdiv(R, BM)", j: "cdiv(C, BN)"}
loop:
  index: k
  to: cdiv(C, 32)
  init: {acc: 0}
  ops:
    acc: mma(f16(load(X[i * BM, k * 32])), load(W[j * BN, k * 32]).T, prev(acc))
after:
  out: store(Y[i * BM, j * BN], acc / 16)

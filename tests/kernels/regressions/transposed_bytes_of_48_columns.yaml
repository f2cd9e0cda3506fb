# The computed B is transposed through shared memory, where only 48 of its 64 columns are written.
name: transposed_bytes
tensors:
  A: {type: e4m3, shape: [64, 96], tile: [64, 32]}
  X: {type: f16, shape: [96, 48], tile: [32, 48]}
  W: {type: f16, shape: [48, 48], tile: [48, 48]}
  Y: {type: f32, shape: [64, 48], tile: [64, 48]}
loop:
  index: k
  to: 3
  init: {acc: 0}
  ops:
    b: e4m3(mma(load(X[k * 32, 0]), load(W[0, 0])) / 8)
    acc: mma(load(A[0, k * 32]), b, prev(acc))
after:
  out: store(Y[0, 0], acc)

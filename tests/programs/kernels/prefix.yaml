name: prefix
params: {BM: 8, BN: 32}
sizes: {R: 20, C: 64}
tensors:
  X: {type: f32, shape: [R, C], tile: [BM, BN]}
  Y: {type: f32, shape: [R, C], tile: [BM, BN]}
grid: {i: "cdiv(R, BM)", j: "cdiv(C, BN)"}
loop:
  index: k
  to: i + 1
  init: {sum: 0}
  ops:
    sum: prev(sum) + load(X[k * BM, j * BN]) / 4
after:
  out: store(Y[i * BM, j * BN], sum)

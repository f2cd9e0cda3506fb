name: update
params: {BM: 8, BN: 32}
sizes: {R: 20, C: 64}
tensors:
  X: {type: f32, shape: [R, C], tile: [BM, BN]}
  Y: {type: f32, shape: [R, C], tile: [BM, BN]}
grid: {i: "cdiv(R, BM)", j: "cdiv(C, BN)"}
after:
  out: store(Y[i * BM, j * BN], load(Y[i * BM, j * BN]) * 0.5 - load(X[i * BM, j * BN]))

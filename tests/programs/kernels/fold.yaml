name: fold
params: {BM: 8, BN: 32}
sizes: {R: 20, C: 64}
tensors:
  X: {type: f32, shape: [R, C], tile: [BM, BN]}
  Y: {type: f32, shape: [R, C], tile: [BM, BN]}
grid: {i: "cdiv(R, BM)", j: "cdiv(C, BN)"}
after:
  out: add_to(Y[i // 2 * BM, j * BN], load(X[i * BM, j * BN]))

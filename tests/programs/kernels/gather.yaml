name: gather
params: {BM: 8, BN: 32}
sizes: {R: 20, C: 64}
tensors:
  ROW: {type: i32, shape: [R], tile: [BM]}
  X: {type: f32, shape: [R, C], tile: [BM, BN]}
  Y: {type: f32, shape: [R, C], tile: [BM, BN]}
grid: {i: "cdiv(R, BM)", j: "cdiv(C, BN)"}
after:
  out: store(Y[i * BM, j * BN], load(X[load(ROW[i * BM]).T, j * BN]))

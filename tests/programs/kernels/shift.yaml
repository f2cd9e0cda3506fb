name: shift
params: {BM: 8, BN: 32}
sizes: {R: 20, C: 64, DOWN: 0}
tensors:
  X: {type: f32, shape: [R, C], tile: [BM, BN]}
  Y: {type: f32, shape: [R, C], tile: [BM, BN]}
grid: {i: "cdiv(R, BM)", j: "cdiv(C, BN)"}
after:
  out: store(Y[i * BM, j * BN], load(X[(i * BM + DOWN) % R, j * BN]) * 0.5 + 1)

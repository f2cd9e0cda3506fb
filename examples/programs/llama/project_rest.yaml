# What is left of project.yaml after the all-reduce.
name: project_rest
params: {T: bf16, BM: 8, BN: 16}
sizes: {B: 2, DIM: 64}
tensors:
  SUM: {type: f32, shape: [B, DIM], tile: [BM, BN]}
  X: {type: f32, shape: [B, DIM], tile: [BM, BN]}
  GAIN: {type: T, shape: [DIM], tile: [BN]}
  NORMED: {type: T, shape: [B, DIM], tile: [BM, BN]}
  SQUARES: {type: f32, shape: [B, "cdiv(DIM, BN)"]}
grid: {j: "cdiv(DIM, BN)"}
after:
  x: load(X[0, j * BN]) + load(SUM[0, j * BN])
  residual: store(X[0, j * BN], x)
  normed: store(NORMED[0, j * BN], x * load(GAIN[j * BN]))
  squares: store(SQUARES[rows(BM), j], rowsum(x * x))

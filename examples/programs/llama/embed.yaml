# X is each token's embedding. NORMED is X times the gain of the norm that comes next, and SQUARES has partial sums
# of X * X. Whoever multiplies NORMED finishes the norm afterwards.
name: embed
params: {T: bf16, BM: 8, BN: 16}
sizes: {B: 2, DIM: 64, VOCABULARY: 100}
tensors:
  TOKEN: {type: i32, shape: [B], tile: [BM]}
  TABLE: {type: T, shape: [VOCABULARY, DIM], tile: [BM, BN]}
  X: {type: f32, shape: [B, DIM], tile: [BM, BN]}
  GAIN: {type: T, shape: [DIM], tile: [BN]}
  NORMED: {type: T, shape: [B, DIM], tile: [BM, BN]}
  SQUARES: {type: f32, shape: [B, "cdiv(DIM, BN)"]}
grid: {j: "cdiv(DIM, BN)"}
after:
  x: f32(load(TABLE[load(TOKEN[0]).T, j * BN]))
  residual: store(X[0, j * BN], x)
  normed: store(NORMED[0, j * BN], x * load(GAIN[j * BN]))
  squares: store(SQUARES[rows(BM), j], rowsum(x * x))

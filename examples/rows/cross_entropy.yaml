# The loss of each token, and its gradient in the place of the logits. The rows are written whole, however long.
name: cross_entropy
params: {BM: 1, N: 50304}
sizes: {M: 4}
tensors:
  X: {type: bf16, shape: [M, N], tile: [BM, N]}
  TARGET: {type: i32, shape: [M], tile: [BM], example: [0, 17, 50303, 5000]}
  LOSS: {type: f32, shape: [M], tile: [BM]}
grid: {i: "cdiv(M, BM)"}
after:
  x: load(X[i * BM, 0])
  is_target: cols(N) == load(TARGET[i * BM]).T
  m: rowmax(x)
  log_sum: m + log(rowsum(exp(x - m)))
  loss: store(LOSS[i * BM], (log_sum - rowsum(where(is_target, x, 0))).T)
  gradient: store(X[i * BM, 0], exp(x - log_sum) - is_target)

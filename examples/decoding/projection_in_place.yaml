# H += A @ W.T, in place, as every decoder layer does.
name: projection_in_place
params: {BM: 128, BN: 256, BK: 64}
sizes: {M: 200, N: 256, K: 256}
tensors:
  A: {type: bf16, shape: [M, K], tile: [BM, BK]}
  W: {type: bf16, shape: [N, K], tile: [BN, BK]}
  H: {type: bf16, shape: [M, N], tile: [BM, BN]}
grid:
  i: cdiv(M, BM)
  j: cdiv(N, BN)
loop:
  index: k
  to: cdiv(K, BK)
  init: {acc: 0}
  ops:
    acc: mma(load(A[i * BM, k * BK]), load(W[j * BN, k * BK]).T, prev(acc))
after:
  out: store(H[i * BM, j * BN], acc + load(H[i * BM, j * BN]))

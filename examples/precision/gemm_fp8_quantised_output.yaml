# Blockwise fp8 GEMM whose output is e4m3, with a power-of-two scale for each 1 x 128.
name: gemm_fp8_quantised_output
params: {BM: 256}
sizes: {M: 200, N: 256, K: 256}
tensors:
  A: {type: e4m3, shape: [M, K], tile: [BM, 128]}
  B: {type: e4m3, shape: [N, K], tile: [128, 128]}
  SA: {type: f32, shape: ["cdiv(K, 128)", M], tile: [BM]}
  SB: {type: f32, shape: ["cdiv(N, 128)", "cdiv(K, 128)"]}
  C: {type: e4m3, shape: [M, N], tile: [BM, 128]}
  SC: {type: f32, shape: ["cdiv(N, 128)", M], tile: [BM]}
grid: {i: "cdiv(M, BM)", j: "cdiv(N, 128)"}
loop:
  index: k
  to: cdiv(K, 128)
  init: {acc: 0}
  ops:
    acc: prev(acc) + mma(load(A[i * BM, k * 128]), load(B[j * 128, k * 128]).T) * (load(SA[k, i * BM]).T * load(SB[j, k]))
after:
  sc: exp2(ceil(log2(max(rowmax(abs(acc)), 1e-4) / 448)))
  o1: store(C[i * BM, j * 128], acc * (1 / sc))
  o2: store(SC[j, i * BM], sc.T)

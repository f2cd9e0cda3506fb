# NVFP4: an e4m3 scale for each 16 elements.
name: gemm_nvfp4
params: {BM: 128, BN: 256, BK: 256}
params_for:
  hopper: {BK: 128}
sizes: {M: 128, N: 256, K: 256}
tensors:
  A: {type: e2m1, shape: [M, K], tile: [BM, BK]}
  B: {type: e2m1, shape: [N, K], tile: [BN, BK]}
  SA: {type: e4m3, shape: [M, K // 16], tile: [BM, BK // 16]}
  SB: {type: e4m3, shape: [N, K // 16], tile: [BN, BK // 16]}
  C: {type: bf16, shape: [M, N], tile: [BM, BN]}
grid: {i: "cdiv(M, BM)", j: "cdiv(N, BN)"}
loop:
  index: k
  to: cdiv(K, BK)
  init: {acc: 0}
  ops:
    a: scaled(load(A[i * BM, k * BK]), load(SA[i * BM, k * BK // 16]))
    b: scaled(load(B[j * BN, k * BK]), load(SB[j * BN, k * BK // 16]))
    acc: mma(a, b.T, prev(acc))
after:
  out: store(C[i * BM, j * BN], acc)

# An e5m2 gradient times e4m3 weights, as in fp8 training.
name: gemm_fp8_mixed
params: {BM: 128, BN: 256, BK: 128}
sizes: {M: 128, N: 256, K: 256}
tensors:
  A: {type: e5m2, shape: [M, K], tile: [BM, BK]}
  B: {type: e4m3, shape: [N, K], tile: [BN, BK]}
  C: {type: bf16, shape: [M, N], tile: [BM, BN]}
grid: {i: "cdiv(M, BM)", j: "cdiv(N, BN)"}
loop:
  index: k
  to: cdiv(K, BK)
  init: {acc: 0}
  ops:
    a: load(A[i * BM, k * BK])
    b: load(B[j * BN, k * BK])
    acc: mma(a, b.T, prev(acc))
after:
  out: store(C[i * BM, j * BN], acc)

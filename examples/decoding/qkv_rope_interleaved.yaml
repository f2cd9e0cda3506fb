# RMSNorm, the QKV projection and a rotary embedding that pairs neighbouring columns.
name: qkv_rope_interleaved
params: {BM: 128, D: 128, BK: 64}
sizes: {M: 200, K: 256, HQ: 2, HK: 1}
scalars: {eps: 1e-5}
tensors:
  X: {type: bf16, shape: [M, K], tile: [BM, BK]}
  GAIN: {type: bf16, shape: [K], tile: [BK]}
  W: {type: bf16, shape: [(HQ + 2 * HK) * D, K], tile: [D, BK]}
  COS: {type: f32, shape: [M, D // 2], tile: [BM, D // 2]}
  SIN: {type: f32, shape: [M, D // 2], tile: [BM, D // 2]}
  Q: {type: bf16, shape: [M, HQ, D], tile: [BM, 1, D]}
  KO: {type: bf16, shape: [M, HK, D], tile: [BM, 1, D]}
  VO: {type: bf16, shape: [M, HK, D], tile: [BM, 1, D]}
grid:
  i: cdiv(M, BM)
  h: HQ + 2 * HK
loop:
  index: k
  to: cdiv(K, BK)
  init: {ss: 0, acc: 0}
  ops:
    x: load(X[i * BM, k * BK])
    w: load(W[h * D, k * BK])
    ss: prev(ss) + rowsum(x * x)
    acc: mma(bf16(x * load(GAIN[k * BK])), w.T, prev(acc))
after:
  y: acc * rsqrt(ss / K + eps)
  c: load(COS[i * BM, 0])
  s: load(SIN[i * BM, 0])
  y1: y[:, 0::2]
  y2: y[:, 1::2]
  r: interleave(y1 * c - y2 * s, y2 * c + y1 * s)
  # no branch: the two stores that do not apply land outside their tensors
  oq: store(Q[i * BM, h, 0], r)
  ok: store(KO[i * BM, h - HQ, 0], r)
  ov: store(VO[i * BM, h - HQ - HK, 0], y)

# ../attention.yaml, which also saves each row's log-sum-exp for the backward pass.
name: attention_forward
params: {BM: 128, BN: 128, D: 128}
sizes: {B: 1, H: 2, SQ: 256, SK: 512}
scalars: {scale: 1 / sqrt(D)}
tensors:
  Q: {type: f16, shape: [B, H, SQ, D], tile: [BM, D]}
  K: {type: f16, shape: [B, H, SK, D], tile: [BN, D]}
  V: {type: f16, shape: [B, H, SK, D], tile: [BN, D]}
  O: {type: f16, shape: [B, H, SQ, D], tile: [BM, D]}
  LSE: {type: f32, shape: [B, H, SQ], tile: [BM]}
grid:
  b: B
  h: H
  i: cdiv(SQ, BM)
before:
  q: load(Q[b, h, i * BM, 0])
  sign: where(scale < 0, -1.0, 1.0)
  unit: max(abs(scale), 1e-30)
  c: unit * 1.442695041
loop:
  index: j
  to: cdiv(SK, BN)
  init: {m: -1e30, l: 0, o: 0}
  ops:
    k: load(K[b, h, j * BN, 0])
    v: load(V[b, h, j * BN, 0])
    s: where(j * BN + cols(BN) < SK, mma(q, k.T) * sign, -inf)
    m: max(prev(m), rowmax(s))
    alpha: exp2((prev(m) - m) * c)
    p: exp2(s * c - m * c)
    l: prev(l) * alpha + rowsum(p)
    o: mma(f16(p), v, prev(o) * alpha)
after:
  out: store(O[b, h, i * BM, 0], o * where(l > 0, 1 / l, 0))
  lse: store(LSE[b, h, i * BM], (m * unit + log(l)).T)

# Attention with dropout. Each weight has a counter of its own, so the backward pass can draw the same numbers.
name: attention_dropout
params: {BM: 128, BN: 64, D: 128}
sizes: {B: 1, H: 1, SQ: 128, SK: 256, SEED: 7}
scalars: {scale: 0.088388348, dropout: 0.1}
tensors:
  Q: {type: f16, shape: [B, H, SQ, D], tile: [BM, D]}
  K: {type: f16, shape: [B, H, SK, D], tile: [BN, D]}
  V: {type: f16, shape: [B, H, SK, D], tile: [BN, D]}
  O: {type: f16, shape: [B, H, SQ, D], tile: [BM, D]}
grid:
  b: B
  h: H
  i: cdiv(SQ, BM)
before:
  q: load(Q[b, h, i * BM, 0])
  c: scale * 1.442695041
loop:
  index: j
  to: cdiv(SK, BN)
  init: {m: -inf, l: 0, o: 0}
  ops:
    k: load(K[b, h, j * BN, 0])
    v: load(V[b, h, j * BN, 0])
    s: where(j * BN + cols(BN) < SK, mma(q, k.T), -inf)
    m: max(prev(m), rowmax(s))
    alpha: exp2((prev(m) - m) * c)
    p: exp2(s * c - m * c)
    l: prev(l) * alpha + rowsum(p)
    keep: rand(SEED, ((b * H + h) * SQ + i * BM + rows(BM)) * SK + j * BN + cols(BN)) >= dropout
    o: mma(f16(where(keep, p, 0)), v, prev(o) * alpha)
  merge:
    m: max(left(m), right(m))
    from_left: where(m == -inf, 0, exp2((left(m) - m) * c))
    from_right: where(m == -inf, 0, exp2((right(m) - m) * c))
    l: left(l) * from_left + right(l) * from_right
    o: left(o) * from_left + right(o) * from_right
after:
  out: store(O[b, h, i * BM, 0], o * where(l > 0, 1 / ((1 - dropout) * l), 0))

# O = softmax(scale * Q @ K.T + BIAS) @ V. The bias is a loaded tile that is used elementwise.
# It may be -inf, as for padding: the maximum starts finite, and a query that sees no key gives 0.
name: attention_bias
params: {D: 64, BN: 128, BM: 128}
params_for:
  hopper: {BM: "where(D <= 64 and BN <= 128, 192, 128)"}
  blackwell: {BM: "where(D <= 128 and BN <= 128, 256, 128)"}
sizes: {B: 1, H: 2, SQ: 256, SK: 384}
scalars: {scale: 1 / sqrt(D)}
tensors:
  Q: {type: f16, shape: [B, H, SQ, D], tile: [BM, D]}
  K: {type: f16, shape: [B, H, SK, D], tile: [BN, D]}
  V: {type: f16, shape: [B, H, SK, D], tile: [BN, D]}
  BIAS: {type: f16, shape: [H, SQ, SK], tile: [BM, BN]}
  O: {type: f16, shape: [B, H, SQ, D], tile: [BM, D]}
grid:
  b: B
  h: H
  i: cdiv(SQ, BM)
before:
  q: load(Q[b, h, i * BM, 0])
loop:
  index: j
  to: cdiv(SK, BN)
  init: {m: -1e30, l: 0, o: 0}
  ops:
    k: load(K[b, h, j * BN, 0])
    v: load(V[b, h, j * BN, 0])
    bias: load(BIAS[h, i * BM, j * BN])
    s: where(j * BN + cols(BN) < SK, mma(q, k.T) * scale + bias, -inf)
    m: max(prev(m), rowmax(s))
    alpha: exp(prev(m) - m)
    p: exp(s - m)
    l: prev(l) * alpha + rowsum(p)
    o: mma(f16(p), v, prev(o) * alpha)
  merge:
    m: max(left(m), right(m))
    from_left: exp(left(m) - m)
    from_right: exp(right(m) - m)
    l: left(l) * from_left + right(l) * from_right
    o: left(o) * from_left + right(o) * from_right
after:
  out: store(O[b, h, i * BM, 0], o * where(l > 0, 1 / l, 0))

# Attention whose logits are squashed into (-cap, cap): softmax(cap * tanh(scale * Q @ K.T / cap)) @ V.
name: attention_softcap
params: {D: 128, BN: 128, BM: 128}
params_for:
  blackwell: {BM: "where(D <= 128 and BN <= 128, 256, 128)"}
sizes: {B: 1, H: 2, SQ: 256, SK: 384}
scalars: {scale: 1 / sqrt(D), cap: 30.0}
tensors:
  Q: {type: bf16, shape: [B, H, SQ, D], tile: [BM, D]}
  K: {type: bf16, shape: [B, H, SK, D], tile: [BN, D]}
  V: {type: bf16, shape: [B, H, SK, D], tile: [BN, D]}
  O: {type: bf16, shape: [B, H, SQ, D], tile: [BM, D]}
grid:
  b: B
  h: H
  i: cdiv(SQ, BM)
before:
  q: load(Q[b, h, i * BM, 0])
  c: cap * 1.442695041
loop:
  index: j
  to: cdiv(SK, BN)
  init: {m: -inf, l: 0, o: 0}
  ops:
    k: load(K[b, h, j * BN, 0])
    v: load(V[b, h, j * BN, 0])
    s: where(j * BN + cols(BN) < SK, tanh(mma(q, k.T) * (scale / cap)), -inf)
    m: max(prev(m), rowmax(s))
    alpha: exp2((prev(m) - m) * c)
    p: exp2(s * c - m * c)
    l: prev(l) * alpha + rowsum(p)
    o: mma(bf16(p), v, prev(o) * alpha)
  merge:
    m: max(left(m), right(m))
    from_left: where(m == -inf, 0, exp2((left(m) - m) * c))
    from_right: where(m == -inf, 0, exp2((right(m) - m) * c))
    l: left(l) * from_left + right(l) * from_right
    o: left(o) * from_left + right(o) * from_right
after:
  out: store(O[b, h, i * BM, 0], o * where(l > 0, 1 / l, 0))

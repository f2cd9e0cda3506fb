# Attention with a sink: each head has one more logit, whose value is zero. The sink is just where the
# running maximum and sum start. Queries and keys are wider than values. A sink of -inf is no sink.
name: attention_sinks
params: {DK: 192, DV: 128, BN: 64, BM: 128}
params_for:
  blackwell: {BM: "where(DK <= 192 and DV <= 128 and BN <= 64, 256, 128)"}
sizes: {B: 1, H: 2, SQ: 256, SK: 320}
scalars: {scale: 1 / sqrt(DK)}
tensors:
  Q: {type: bf16, shape: [B, H, SQ, DK], tile: [BM, DK]}
  K: {type: bf16, shape: [B, H, SK, DK], tile: [BN, DK]}
  V: {type: bf16, shape: [B, H, SK, DV], tile: [BN, DV]}
  SINK: {type: f32, shape: [H]}
  O: {type: bf16, shape: [B, H, SQ, DV], tile: [BM, DV]}
grid:
  b: B
  h: H
  i: cdiv(SQ, BM)
before:
  q: load(Q[b, h, i * BM, 0])
  c: scale * 1.442695041
  sink: max(load(SINK[h]) * 1.442695041, -1e30)
loop:
  index: j
  to: cdiv(SK, BN)
  init: {m: sink, l: 1, o: 0}
  ops:
    k: load(K[b, h, j * BN, 0])
    v: load(V[b, h, j * BN, 0])
    s: where(j * BN + cols(BN) < SK, mma(q, k.T) * c, -inf)
    m: max(prev(m), rowmax(s))
    alpha: exp2(prev(m) - m)
    p: exp2(s - m)
    l: prev(l) * alpha + rowsum(p)
    o: mma(bf16(p), v, prev(o) * alpha)
  merge:
    m: max(left(m), right(m))
    from_left: exp2(left(m) - m)
    from_right: exp2(right(m) - m)
    l: left(l) * from_left + right(l) * from_right - exp2(sink - m) # each run has counted the sink
    o: left(o) * from_left + right(o) * from_right
after:
  out: store(O[b, h, i * BM, 0], o / l)

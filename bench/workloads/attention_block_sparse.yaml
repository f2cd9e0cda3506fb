# Causal attention in which each block of queries has a list of blocks of keys.
name: blocksparse
params: {BM: 128, BN: 128, D: 128}
sizes: {H: 1, S: 500, BLOCKS: 6}
scalars: {scale: 0.088388348}
tensors:
  PTR: {type: i32, shape: ["cdiv(S, BM) + 1"], example: [0, 1, 3, 3, 6]}
  COL: {type: i32, shape: [BLOCKS], example: [0, 0, 1, 0, 2, 3]}
  Q: {type: bf16, shape: [H, S, D], tile: [BM, D]}
  K: {type: bf16, shape: [H, S, D], tile: [BN, D]}
  V: {type: bf16, shape: [H, S, D], tile: [BN, D]}
  O: {type: bf16, shape: [H, S, D], tile: [BM, D]}
grid: {h: H, i: "cdiv(S, BM)"}
before:
  q: load(Q[h, i * BM, 0])
  c: scale * 1.442695041
loop:
  index: t
  from: load(PTR[i])
  to: load(PTR[i + 1])
  init: {m: -inf, l: 0, o: 0}
  ops:
    j: load(COL[t])
    k: load(K[h, j * BN, 0])
    v: load(V[h, j * BN, 0])
    s: where(j * BN + cols(BN) <= i * BM + rows(BM), mma(q, k.T), -inf)
    m: max(prev(m), rowmax(s))
    shift: where(m == -inf, 0, m * c)
    alpha: exp2(prev(m) * c - shift)
    p: exp2(s * c - shift)
    l: prev(l) * alpha + rowsum(p)
    o: mma(bf16(p), v, prev(o) * alpha)
after:
  out: store(O[h, i * BM, 0], o * where(l > 0, 1 / l, 0))

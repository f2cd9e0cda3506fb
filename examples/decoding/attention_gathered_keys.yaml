# Sparse latent attention: each token attends to TOPK gathered rows of the cache, where -1 is no key.
name: attention_gathered_keys
params: {BH: 64, BN: 64, DV: 512, DR: 64}
sizes: {T: 2, H: 64, S: 16, TOPK: 128}
scalars: {scale: 0.041666667}
tensors:
  IDX: {type: i32, shape: [T, TOPK], tile: [BN]}
  Q: {type: bf16, shape: [T, H, DV + DR], tile: [BH, DV + DR]}
  KV: {type: bf16, shape: [S, DV + DR], tile: [BN, DV + DR]}
  O: {type: bf16, shape: [T, H, DV], tile: [BH, DV]}
grid: {t: T, i: "cdiv(H, BH)"}
before:
  q: load(Q[t, i * BH, 0])
  c: scale * 1.442695041
loop:
  index: j
  to: cdiv(TOPK, BN)
  init: {m: -1e30, l: 0, o: 0}
  ops:
    idx: load(IDX[t, j * BN])
    kv: load(KV[idx.T, 0])
    s: where(idx >= 0 and j * BN + cols(BN) < TOPK, mma(q, kv.T), -inf)
    m: max(prev(m), rowmax(s))
    alpha: exp2((prev(m) - m) * c)
    p: exp2(s * c - m * c)
    l: prev(l) * alpha + rowsum(p)
    o: mma(bf16(p), kv[:, 0:DV], prev(o) * alpha)
  merge:
    m: max(left(m), right(m))
    from_left: exp2((left(m) - m) * c)
    from_right: exp2((right(m) - m) * c)
    l: left(l) * from_left + right(l) * from_right
    o: left(o) * from_left + right(o) * from_right
after:
  out: store(O[t, i * BH, 0], o * where(l > 0, 1 / l, 0))

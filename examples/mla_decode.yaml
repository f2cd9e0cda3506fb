# Multi-head latent attention, one new token a sequence. All heads share one cache row a position: DV latent
# numbers and DR rotary ones. The whole row is the key, and its latent part is the value.
name: mla_decode
params: {BH: 64, BN: 64, DV: 512, DR: 64}
sizes: {B: 2, H: 64, S: 256}
scalars: {scale: 1 / sqrt(DV + DR)}
tensors:
  LENGTH: {type: i32, shape: [B], example: [256, 70]}
  Q: {type: bf16, shape: [B, H, DV + DR], tile: [BH, DV + DR]}
  CACHE: {type: bf16, shape: [B, S, DV + DR], tile: [BN, DV + DR]}
  O: {type: bf16, shape: [B, H, DV], tile: [BH, DV]}
grid:
  b: B
  i: cdiv(H, BH)
before:
  length: load(LENGTH[b])
  q: load(Q[b, i * BH, 0])
  sign: where(scale < 0, -1.0, 1.0)
  c: max(abs(scale), 1e-30) * 1.442695041
loop:
  index: j
  to: cdiv(length, BN)
  init: {m: -1e30, l: 0, o: 0}
  ops:
    kv: load(CACHE[b, j * BN:length, 0])
    s: where(j * BN + cols(BN) < length, mma(q, kv.T) * sign, -inf)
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
  out: store(O[b, i * BH, 0], o * where(l > 0, 1 / l, 0))

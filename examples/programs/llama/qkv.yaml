# Queries, keys and values, with the rotary embedding. Keys and values go into the cache of each token's sequence.
# A work tile has BN columns from each half of a head.
name: qkv
params: {T: bf16, BM: 8, BN: 16, BK: 256, D: 64, WIDE: 8}
sizes: {B: 2, DIM: 64, PARTS: 4, HQ: 4, HK: 2, SEQUENCES: 2, S: 16}
scalars: {eps: 1e-5}
tensors:
  NORMED: {type: T, shape: [B, DIM], tile: [BM, BK]}
  SQUARES: {type: f32, shape: [B, PARTS], tile: [BM, WIDE]}
  W: {type: T, shape: [HQ + 2 * HK, 2, D // 2, DIM], tile: [BN, BK]}
  SEQUENCE: {type: i32, shape: [B], tile: [BM], example: [0, 1]}
  POSITION: {type: i32, shape: [B], tile: [BM]}
  ROTATION: {type: f32, shape: [2, S, D // 2], tile: [BM, BN]}
  Q: {type: T, shape: [B, HQ, D], tile: [BM, 1, BN]}
  CACHE: {type: T, shape: [SEQUENCES, 2 * HK, S, D], tile: [BM, BN]}
grid: {h: HQ + 2 * HK, j: D // 2 // BN}
loop:
  index: k
  to: cdiv(DIM, BK)
  init: {first: 0, second: 0}
  ops:
    x: load(NORMED[0, k * BK])
    first: mma(x, load(W[h, 0, j * BN, k * BK]).T, prev(first))
    second: mma(x, load(W[h, 1, j * BN, k * BK]).T, prev(second))
after:
  norm: rsqrt(rowsum(load(SQUARES[0, 0])) / DIM + eps)
  position: load(POSITION[0]).T
  sequence: where(rows(BM) < B, load(SEQUENCE[0]).T, -1)
  is_value: h >= HQ + HK
  cosine: where(is_value, 1, load(ROTATION[0, position, j * BN])) * norm
  sine: where(is_value, 0, load(ROTATION[1, position, j * BN])) * norm
  low: first * cosine - second * sine
  high: second * cosine + first * sine
  # A head is either a query or in the cache. Its other two stores land outside.
  q_low: store(Q[0, h, j * BN], low)
  q_high: store(Q[0, h, D // 2 + j * BN], high)
  cache_low: store(CACHE[sequence, h - HQ, position, j * BN], low)
  cache_high: store(CACHE[sequence, h - HQ, position, D // 2 + j * BN], high)

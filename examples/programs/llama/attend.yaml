# Each token attends to its sequence's cache, up to its own position. A work tile has the G queries of one key head.
name: attend
params: {T: bf16, BG: 8, BN: 64, D: 64}
sizes: {B: 2, G: 2, HK: 2, SEQUENCES: 2, S: 16}
tensors:
  SEQUENCE: {type: i32, shape: [B], example: [0, 1]}
  POSITION: {type: i32, shape: [B], example: [3, 9]}
  Q: {type: T, shape: [B, HK * G, D], tile: [BG, D]}
  CACHE: {type: T, shape: [SEQUENCES, 2 * HK, S, D], tile: [BN, D]}
  O: {type: T, shape: [B, HK * G * D]}
grid: {b: B, h: HK, i: "cdiv(G, BG)"}
before:
  sequence: load(SEQUENCE[b])
  length: min(load(POSITION[b]) + 1, S)
  q: load(Q[b, h * G + i * BG:h * G + G, 0])
  c: 1.442695041 / sqrt(D)
loop:
  index: j
  to: cdiv(length, BN)
  init: {m: -1e30, l: 0, o: 0}
  ops:
    k: load(CACHE[sequence, h, j * BN:length, 0])
    v: load(CACHE[sequence, HK + h, j * BN:length, 0])
    s: where(j * BN + cols(BN) < length, mma(q, k.T), -inf)
    m: max(prev(m), rowmax(s))
    alpha: exp2((prev(m) - m) * c)
    p: exp2(s * c - m * c)
    l: prev(l) * alpha + rowsum(p)
    o: mma(T(p), v, prev(o) * alpha)
after:
  out: store(O[b, (h * G + i * BG + rows(BG)) * D + cols(D):(h * G + G) * D], o * where(l > 0, 1 / l, 0))

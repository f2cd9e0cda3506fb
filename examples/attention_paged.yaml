# Decoding from a paged cache: the G query heads that share a key head attend to a sequence's LENGTH[b] keys,
# which lie in the pages that TABLE[b] lists. The rest of the last page may hold anything, NaN too.
name: attention_paged
params: {BG: 16, PAGE: 64, D: 128}
sizes: {B: 3, HK: 2, G: 8, PAGES: 8, MOST_PAGES: 4}
scalars: {scale: 1 / sqrt(D)}
tensors:
  LENGTH: {type: i32, shape: [B], example: [200, 1, 128]}
  TABLE: {type: i32, shape: [B, MOST_PAGES], example: [[5, 0, 7, 2], [3, -1, -1, -1], [6, 1, -1, -1]]}
  Q: {type: f16, shape: [B, HK, G, D], tile: [BG, D]}
  K: {type: f16, shape: [PAGES, PAGE, HK, D], tile: [PAGE, 1, D]}
  V: {type: f16, shape: [PAGES, PAGE, HK, D], tile: [PAGE, 1, D]}
  O: {type: f16, shape: [B, HK, G, D], tile: [BG, D]}
grid:
  b: B
  h: HK
  i: cdiv(G, BG)
before:
  length: load(LENGTH[b])
  q: load(Q[b, h, i * BG, 0])
  sign: where(scale < 0, -1.0, 1.0)
  c: max(abs(scale), 1e-30) * 1.442695041
loop:
  index: j
  to: cdiv(length, PAGE)
  init: {m: -1e30, l: 0, o: 0}
  ops:
    page: load(TABLE[b, j])
    filled: length - j * PAGE
    k: load(K[page, 0:filled, h, 0])
    v: load(V[page, 0:filled, h, 0])
    s: where(cols(PAGE) < filled, mma(q, k.T) * sign, -inf)
    m: max(prev(m), rowmax(s))
    alpha: exp2((prev(m) - m) * c)
    p: exp2(s * c - m * c)
    l: prev(l) * alpha + rowsum(p)
    o: mma(f16(p), v, prev(o) * alpha)
  merge:
    m: max(left(m), right(m))
    from_left: exp2((left(m) - m) * c)
    from_right: exp2((right(m) - m) * c)
    l: left(l) * from_left + right(l) * from_right
    o: left(o) * from_left + right(o) * from_right
after:
  out: store(O[b, h, i * BG, 0], o * where(l > 0, 1 / l, 0))

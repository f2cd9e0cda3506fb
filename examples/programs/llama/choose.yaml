# The word with the largest logit. Of equals, the first wins.
name: choose
params: {BM: 8, BN: 128}
sizes: {B: 2, TILES: 3}
tensors:
  BEST: {type: f32, shape: [B, TILES], tile: [BM, BN]}
  WORD: {type: i32, shape: [B, TILES], tile: [BM, BN]}
  NEXT: {type: i32, shape: [B], tile: [BM]}
loop:
  index: j
  to: cdiv(TILES, BN)
  init: {top: -inf, word: 0}
  ops:
    best: where(j * BN + cols(BN) < TILES, load(BEST[0, j * BN]), -inf)
    top: max(prev(top), rowmax(best))
    word: where(top > prev(top), rowmin(where(best == top, load(WORD[0, j * BN]), 0x7FFFFFFF)), prev(word))
after:
  out: store(NEXT[0], word.T)

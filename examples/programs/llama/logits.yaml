# Every word's logit, and the best of each tile of words.
name: logits
params: {T: bf16, BM: 8, BN: 128, BK: 128, WIDE: 8}
sizes: {B: 2, DIM: 64, PARTS: 4, VOCABULARY: 300}
scalars: {eps: 1e-5}
tensors:
  NORMED: {type: T, shape: [B, DIM], tile: [BM, BK]}
  SQUARES: {type: f32, shape: [B, PARTS], tile: [BM, WIDE]}
  W: {type: T, shape: [VOCABULARY, DIM], tile: [BN, BK]}
  LOGITS: {type: f32, shape: [B, VOCABULARY]}
  BEST: {type: f32, shape: [B, "cdiv(VOCABULARY, BN)"]}
  WORD: {type: i32, shape: [B, "cdiv(VOCABULARY, BN)"]}
grid: {j: "cdiv(VOCABULARY, BN)"}
loop:
  index: k
  to: cdiv(DIM, BK)
  init: {acc: 0}
  ops:
    acc: mma(load(NORMED[0, k * BK]), load(W[j * BN, k * BK]).T, prev(acc))
after:
  word: j * BN + cols(BN)
  logit: where(word < VOCABULARY, acc * rsqrt(rowsum(load(SQUARES[0, 0])) / DIM + eps), -inf)
  all: store(LOGITS[rows(BM), word], logit)
  best: store(BEST[rows(BM), j], rowmax(logit))
  best_word: store(WORD[rows(BM), j], j * BN + rowargmax(logit))

# Each token picks the TOP experts with the largest logits, and weighs them by a softmax over those.
name: router
params: {BM: 64, BK: 64, E: 16, TOP: 2}
sizes: {T: 100, K: 128}
tensors:
  X: {type: bf16, shape: [T, K], tile: [BM, BK]}
  GATE: {type: bf16, shape: [E, K], tile: [E, BK]}
  CHOICE: {type: i32, shape: [T, TOP], tile: [BM, TOP]}
  SHARE: {type: f32, shape: [T, TOP], tile: [BM, TOP]}
grid:
  i: cdiv(T, BM)
loop:
  index: k
  to: cdiv(K, BK)
  init: {logits: 0}
  ops:
    logits: mma(load(X[i * BM, k * BK]), load(GATE[0, k * BK]).T, prev(logits))
after:
  best: exp(rowtopk(logits, TOP) - rowmax(logits))
  choices: store(CHOICE[i * BM, 0], rowargtopk(logits, TOP))
  shares: store(SHARE[i * BM, 0], best / rowsum(best))

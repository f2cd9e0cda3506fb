# Joins the parts of an attention that was split over its keys: a softmax down the parts, with no loop.
name: decode_combine
params: {SP: 16, D: 128}
sizes: {R: 8, SPLITS: 5}
tensors:
  OP: {type: f32, shape: [R, SPLITS, D], tile: [SP, D]}
  LP: {type: f32, shape: [R, SPLITS], tile: [SP]}
  O: {type: bf16, shape: [R, D], tile: [D]}
grid:
  r: R
after:
  lse: where(cols(SP) < SPLITS, load(LP[r, 0]), -inf)
  w: exp(lse - rowmax(lse))
  out: store(O[r, 0], colsum(load(OP[r, 0, 0]) * (w / rowsum(w)).T))

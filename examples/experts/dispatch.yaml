# Lists each expert's tokens in their order, with their weights. A running sum gives each its place in the list.
name: dispatch
params: {BM: 128, E: 16, TOP: 2}
sizes: {T: 100}
tensors:
  CHOICE: {type: i32, shape: [T, TOP], tile: [BM, TOP]}
  SHARE: {type: f32, shape: [T, TOP], tile: [BM, TOP]}
  TOKEN: {type: i32, shape: [E, T]}
  WEIGHT: {type: f32, shape: [E, T]}
  COUNT: {type: i32, shape: [E]}
grid:
  e: E
loop:
  index: t
  to: cdiv(T, BM)
  init: {count: 0}
  ops:
    token: t * BM + rows(BM)
    chosen: load(CHOICE[t * BM, 0]) == e and token < T
    takes: rowmax(chosen)
    place: where(takes, prev(count) + colcumsum(takes) - 1, -1)
    tokens: store(TOKEN[e, place], token)
    weights: store(WEIGHT[e, place], rowsum(where(chosen, load(SHARE[t * BM, 0]), 0)))
    count: prev(count) + colsum(takes)
after:
  total: store(COUNT[e], count)

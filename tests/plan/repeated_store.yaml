# Every trip stores to the same place: by TMA while the tile lies before its end, and then by threads.
name: repeated_store
sizes: {N: 4}
tensors:
  X: {type: f32, shape: [N * 64, 64], tile: [64, 64]}
  Y: {type: f32, shape: [64, 64], tile: [64, 64]}
grid: {g: 1}
loop:
  index: i
  to: N
  ops:
    out: store(Y[0:80 - 16 * i, 0], load(X[i * 64, 0]))

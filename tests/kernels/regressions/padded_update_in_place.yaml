# Tiles that are smaller than their buffers are fetched beside those that other work tiles store.
name: padded_update
tensors:
  X: {type: f16, shape: [15, 15], tile: [5, 5]}
  Y: {type: f16, shape: [72, 72], tile: [24, 24]}
  Z: {type: bf16, shape: [3, 72], tile: [24]}
grid: {i: 3, j: 3}
after:
  x: store(X[i * 5, j * 5], load(X[i * 5, j * 5]) + 1)
  y: store(Y[i * 24, j * 24], load(Y[i * 24, j * 24]) + 1)
  z: store(Z[i, j * 24], load(Z[i, j * 24]) + 1)

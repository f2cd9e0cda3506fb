# The greatest and the least of each column, over blocks of rows that fill no whole sub-tile.
name: column_extremes
sizes: {M: 200, N: 72}
tensors:
  X: {type: f32, shape: [M, N], tile: [100, 72]}
  HIGH: {type: f32, shape: [N], tile: [72]}
  LOW: {type: i32, shape: [N], tile: [72]}
grid: {j: "cdiv(N, 72)"}
loop:
  index: i
  to: M // 100
  init: {high: -inf, low: 2147483647}
  ops:
    x: load(X[i * 100, j * 72])
    high: max(prev(high), colmax(x))
    low: min(prev(low), colmin(i32(-x)))
after:
  highest: store(HIGH[j * 72], high)
  lowest: store(LOW[j * 72], low)

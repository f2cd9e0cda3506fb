# The sine of each element.
name: sine
sizes: {M: 128}
tensors:
  X: {type: f32, shape: [M, 64], tile: [64, 64]}
  Y: {type: f32, shape: [M, 64], tile: [64, 64]}
loop:
  index: i
  to: cdiv(M, 64)
  ops:
    out: store(Y[i * 64, 0], sin(load(X[i * 64, 0])))

# One accumulator is rescaled while another's MMA runs, and no wait comes before the first trip.
name: rescaled_beside_an_mma
sizes: {TRIPS: 3}
tensors:
  X: {type: f16, shape: [64, 64], tile: [64, 64]}
  A: {type: bf16, shape: ["64 * TRIPS", 128], tile: [64, 128]}
  B: {type: bf16, shape: ["64 * TRIPS", 64], tile: [64, 64]}
  C: {type: f16, shape: ["64 * TRIPS", 64], tile: [64, 64]}
  D: {type: f32, shape: [64, 64], tile: [64, 64]}
before:
  x: load(X[0, 0]).T
loop:
  index: t
  to: TRIPS
  init: {c: -1, d: x}
  ops:
    c: mma(x, x, prev(c))
    d: mma(load(A[t * 64, 0])[:, 32:96], load(B[t * 64, 0]).T, prev(d) * 0.5)
    out_c: store(C[t * 64, 0], c * 0.125)
after:
  out_d: store(D[0, 0], d)

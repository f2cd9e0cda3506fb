# With --seed=100173, one f16 rounding of c7 goes the other way in the kernel, and in few samples of the reference.
name: flipped_rounding
sizes: {TILES: 3, HEADS: 2, OUTER: 3, TRIPS: 7, LIMIT: 181, HUGE: 1073741824}
scalars: {gain: 0.625}
tensors:
  T2: {type: i32, shape: [TILES * 64 - 8], tile: [64]}
  T4: {type: i32, shape: [TILES * 64 - 5, TRIPS * 128 - 8], tile: [64, 128]}
  T9: {type: f16, shape: [TRIPS * 64 - 30, TILES * 64 - 8], tile: [64, 64]}
  T11: {type: f16, shape: [TRIPS, 64, TILES * 64 - 44], tile: [1, 64, 64]}
  T13: {type: e5m2, shape: [TRIPS * 64 - 0, TILES * 64 - 8], tile: [64, 64]}
  T15: {type: f32, shape: [TILES * 64 - 16, 128], tile: [64, 128]}
  T17: {type: f32, shape: [300, 64], tile: [64, 64]}
  T19: {type: f32, shape: [300, 64], tile: [64, 64]}
  T21: {type: f32, shape: [64, TILES * 64 - 6], tile: [64, 64]}
grid:
  i: TILES
loop:
  index: t1
  to: min(TRIPS, TRIPS * 2)
  init:
    c3: (load(T2[i * 64]).T * 6.250e-02)
    c6: f32(gain + 0 * rows(64) * cols(64))
    c7: f16(gain + 0 * rows(64) * cols(64))
    c8: f32(gain + 0 * rows(64) * cols(64))
  ops:
    x5: load(T4[i * 64, t1 * 128])
    c3: prev(c3) + rand(TRIPS, ((abs(-HUGE - 8 - x5)) // 300000000))
    x10: load(T9[t1 * 64, i * 64 + 3]).T
    c6: f32(mma(x10, x10.T, prev(c7, 1)))
    x12: load(T11[t1, 0, i * 64 - 32])
    c7: f16(mma(f16(c6), f16(x12 / 16), c6))
    c8: f32(prev(c7, 1))
    out14: store(T13[t1 * 64, i * 64], f16(x10))
after:
  out16: store(T15[i * 64, 0 - 64], c3)
  out18: add_to(T17[(rows(64) * 7 + TRIPS) * 5 % 320 - 10, 0], c6)
  out20: add_to(T19[(rows(64) * 7 + i) * 5 % 320 - 10, 0], c7)
  out22: store(T21[0, i * 64 - 32], (c8 + c6))

# Mamba-2's chunked scan, forward, in one pass. A is the rate of decay, and DT each step's length.
name: mamba2
params: {C: 64, P: 64, N: 128}
sizes: {H: 2, S: 200}
tensors:
  X: {type: bf16, shape: [S, H, P], tile: [C, 1, P]}
  DT: {type: f32, shape: [H, S], tile: [C], example: [0.1, 0.02, 0.15]}
  A: {type: f32, shape: [H], example: [-0.7, -1.2]}
  BB: {type: bf16, shape: [S, N], tile: [C, N]}
  CC: {type: bf16, shape: [S, N], tile: [C, N]}
  H0: {type: f32, shape: [H, N, P], tile: [N, P]}
  Y: {type: bf16, shape: [S, H, P], tile: [C, 1, P]}
  HT: {type: f32, shape: [H, N, P], tile: [N, P]}
grid: {h: H}
before:
  a: load(A[h])
loop:
  index: t
  to: cdiv(S, C)
  init: {state: "load(H0[h, 0, 0])"}
  ops:
    x: load(X[t * C, h, 0])
    b: load(BB[t * C, 0])
    c: load(CC[t * C, 0])
    dt: load(DT[h, t * C])
    g: rowcumsum(dt * a).T
    last: rowsum(dt * a)
    w: bf16(where(rows(C) >= cols(C), mma(c, b.T) * exp(g - g.T) * dt, 0))
    out: store(Y[t * C, h, 0], mma(w, x, mma(c, bf16(prev(state))) * exp(g)))
    state: mma(b.T, bf16(x * (dt.T * exp(last - g))), prev(state) * exp(last))
after:
  final: store(HT[h, 0, 0], state)

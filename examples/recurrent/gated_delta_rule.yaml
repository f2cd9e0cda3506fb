# The gated delta rule, forward, in one kernel. G is the logarithm of each step's decay.
name: gated_delta_rule
params: {C: 64, D: 128}
sizes: {H: 1, S: 128}
tensors:
  K: {type: bf16, shape: [S, H, D], tile: [C, 1, D]}
  V: {type: bf16, shape: [S, H, D], tile: [C, 1, D]}
  G: {type: f32, shape: [H, S], tile: [C], example: [-0.02]}
  BETA: {type: f32, shape: [H, S], tile: [C], example: [0.005]}
  Q: {type: bf16, shape: [S, H, D], tile: [C, 1, D]}
  O: {type: bf16, shape: [S, H, D], tile: [C, 1, D]}
grid: {h: H}
loop:
  index: t
  to: cdiv(S, C)
  init: {state: 0}
  ops:
    q: load(Q[t * C, h, 0])
    k: load(K[t * C, h, 0])
    v: load(V[t * C, h, 0])
    beta: load(BETA[h, t * C])
    g: rowcumsum(load(G[h, t * C])).T
    inv: inv_tril(f16(mma(k, k.T) * beta.T * exp(g - g.T)))
    last: rowsum(load(G[h, t * C]))
    hb: bf16(prev(state))
    r: bf16(v - mma(k, hb) * exp(g))
    vn: mma(bf16(inv * beta), r)
    qk: bf16(where(rows(C) >= cols(C), mma(q, k.T) * exp(g - g.T), 0))
    out: store(O[t * C, h, 0], mma(qk, bf16(vn), mma(q, hb) * exp(g)))
    state: mma(k.T, bf16(vn * exp(last - g)), prev(state) * exp(last))

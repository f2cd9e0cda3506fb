# One step of AdamW, in place. The caller gives the two corrections for bias, 1 - beta ** step.
name: adamw
params: {BN: 2048}
sizes: {N: 5000}
scalars: {rate: 1e-3, beta1: 0.9, beta2: 0.999, eps: 1e-8, decay: 0.01, correction1: 0.1, correction2: 0.001}
tensors:
  G: {type: bf16, shape: [N], tile: [BN]}
  P: {type: f32, shape: [N], tile: [BN]}
  M: {type: f32, shape: [N], tile: [BN]}
  V: {type: f32, shape: [N], tile: [BN], example: [0.5, 0.01, 2]}
grid:
  i: cdiv(N, BN)
after:
  g: load(G[i * BN])
  m: beta1 * load(M[i * BN]) + (1 - beta1) * g
  v: beta2 * load(V[i * BN]) + (1 - beta2) * g * g
  step: m / correction1 / (sqrt(v / correction2) + eps)
  new_p: store(P[i * BN], load(P[i * BN]) * (1 - rate * decay) - rate * step)
  new_m: store(M[i * BN], m)
  new_v: store(V[i * BN], v)

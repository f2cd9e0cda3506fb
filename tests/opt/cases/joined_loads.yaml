# Both operands are concatenations: of rows and of columns, with an end, and with a load that TMA cannot make.
name: joined_loads
sizes: {N: 300, K: 200}
tensors:
  A: {type: bf16, shape: [64, K], tile: [64, 32]}
  B: {type: bf16, shape: [N, K], tile: [24, 32]}
  C: {type: f32, shape: [64, 48], tile: [64, 48]}
loop:
  index: k
  to: cdiv(K, 64)
  init: {acc: 0}
  ops:
    a: hcat(load(A[0, k * 64 + 32]), load(A[0, k * 64 + 3]))
    top: hcat(load(B[k, k * 64]), load(B[200, k * 64 + 32]))
    b: vcat(top, hcat(load(B[30:50 - k, k * 64]), load(B[k - 5, 8])))
    acc: mma(a, b.T, prev(acc))
after:
  out: store(C[0, 0], acc)

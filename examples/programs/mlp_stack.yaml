# Two products for each layer, with the hidden values in a scratch tensor. It is one launch.
name: mlp_stack
sizes: {T: 8, LAYERS: 2}
tensors:
  X: {type: bf16, shape: [T, 256]}
  UP: {type: bf16, shape: [LAYERS, 512, 256]}
  DOWN: {type: bf16, shape: [LAYERS, 256, 512]}
  H: {type: bf16, shape: [T, 512], scratch: true}
steps:
  - index: l
    to: LAYERS
    steps:
      - {kernel: ../gemm.yaml, with: {A: X, B: "UP[l]", C: H, BN: 64}}
      - {kernel: ../gemm.yaml, with: {A: H, B: "DOWN[l]", C: X, BN: 64}}

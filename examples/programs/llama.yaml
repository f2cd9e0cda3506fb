# One step of a Llama model for B tokens, from their embedding to the choice of each one's next. A token has its
# sequence and its position, so they may be one from each of B sequences, or a part of one prompt.
# examples/python/generate.py runs it with a model's own weights and shapes.
name: llama
params:
  T: bf16
  DIM: 128
  D: 64       # of a head
  BM: 8       # at least B
  BN: 16      # columns of the residual in a work tile
  ROTATED: 16 # those of half a head
  GATED: 64   # and those of the hidden layer
  WIDE: cdiv(DIM, 8 * BN) * 8
sizes: {B: 2, LAYERS: 2, HK: 1, G: 2, HIDDEN: 192, VOCABULARY: 320, SEQUENCES: 2, S: 16}
scalars: {eps: 1e-5}
tensors:
  TOKEN: {type: i32, shape: [B], example: [7, 300]}
  SEQUENCE: {type: i32, shape: [B], example: [0, 1]}
  POSITION: {type: i32, shape: [B], example: [3, 9]}
  EMBEDDING: {type: T, shape: [VOCABULARY, DIM]}
  ROTATION: {type: f32, shape: [2, S, D // 2]}
  GAIN: {type: T, shape: [2 * LAYERS + 1, DIM]}
  QKV: {type: T, shape: [LAYERS, HK * (G + 2), 2, D // 2, DIM]}
  OUT: {type: T, shape: [LAYERS, DIM, HK * G * D]}
  UP: {type: T, shape: [LAYERS, 2, HIDDEN, DIM]}
  DOWN: {type: T, shape: [LAYERS, DIM, HIDDEN]}
  HEAD: {type: T, shape: [VOCABULARY, DIM]}
  CACHE: {type: T, shape: [LAYERS, SEQUENCES, 2 * HK, S, D]}
  LOGITS: {type: f32, shape: [B, VOCABULARY]}
  NEXT: {type: i32, shape: [B]}
  X: {type: f32, shape: [B, DIM], scratch: true}
  NORMED: {type: T, shape: [B, DIM], scratch: true}
  SQUARES: {type: f32, shape: [B, "cdiv(DIM, BN)"], scratch: true}
  Q: {type: T, shape: [B, HK * G, D], scratch: true}
  SEEN: {type: T, shape: [B, HK * G * D], scratch: true}
  H: {type: T, shape: [B, HIDDEN], scratch: true}
  BEST: {type: f32, shape: [B, "cdiv(VOCABULARY, 128)"], scratch: true}
  WORD: {type: i32, shape: [B, "cdiv(VOCABULARY, 128)"], scratch: true}
steps:
  - kernel: llama/embed.yaml
    with:
      <<: &residual {X: X, NORMED: NORMED, SQUARES: SQUARES, BM: BM, BN: BN}
      TOKEN: TOKEN
      TABLE: EMBEDDING
      GAIN: GAIN[0]
  - index: l
    to: LAYERS
    steps:
      - kernel: llama/qkv.yaml
        with:
          <<:
            - &normed {NORMED: NORMED, SQUARES: SQUARES, BM: BM, WIDE: WIDE, eps: eps}
            - &cached {SEQUENCE: SEQUENCE, POSITION: POSITION, Q: Q, CACHE: "CACHE[l]", D: D, HK: HK}
          W: QKV[l]
          ROTATION: ROTATION
          BN: ROTATED
      - {kernel: llama/attend.yaml, with: {<<: *cached, O: SEEN, G: G}}
      - {kernel: llama/project.yaml, with: {<<: *residual, A: SEEN, W: "OUT[l]", GAIN: "GAIN[2 * l + 1]"}}
      - {kernel: llama/gate.yaml, with: {<<: *normed, W: "UP[l]", H: H, BN: GATED}}
      - {kernel: llama/project.yaml, with: {<<: *residual, A: H, W: "DOWN[l]", GAIN: "GAIN[2 * l + 2]"}}
  - {kernel: llama/logits.yaml, with: {<<: *normed, W: HEAD, LOGITS: LOGITS, BEST: BEST, WORD: WORD}}
  - {kernel: llama/choose.yaml, with: {BEST: BEST, WORD: WORD, NEXT: NEXT, BM: BM}}

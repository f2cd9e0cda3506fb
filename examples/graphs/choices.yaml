# Attention for one group, with the decisions that a kernel's author would make by hand left to the solver.
name: choices
machine:
  units: {tc: 1, sfu: 1, alu: 1}
  regs: 168
  memories: {smem: 32768}
  in_order: true
choices:
  weights: [kept, parked]
  score_buffers: [one, two]
rings:
  parked: {memory: smem, slot: 16384}
ops:
  scores: {unit: tc, cycles: 512, issue: 16, regs: 64}
  peak: {unit: alu, cycles: 150, regs: 2}
  exp:
    cycles: 520
    unit: sfu
    regs: 32
    modes:
      hardware: {}
      blended: {cycles: 400, regs: 44, uses: [{unit: sfu, cycles: 380}, {unit: alu}]}
  park: {unit: alu, cycles: 60, ring: parked, when: {weights: parked}}
  output: {unit: tc, cycles: 512, issue: 16, resident: 64}
edges:
  - {from: scores, to: peak}
  - {from: scores, to: exp}
  - {from: peak, to: exp}
  - {from: exp, to: output, hold: 512, when: {weights: kept}}
  - {from: exp, to: park}
  - {from: park, to: output, hold: 512}
  - {from: output, to: output, distance: 1}
  - {from: exp, to: scores, distance: 1, data: false, when: {score_buffers: one}}
  - {from: exp, to: scores, distance: 2, data: false, when: {score_buffers: two}}

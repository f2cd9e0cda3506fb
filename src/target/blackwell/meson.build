sources += files('accumulator.c', 'alias.c', 'allocate.c', 'check.c', 'chip.c', 'emit_mma.c',
  'emit_tensor_memory.c', 'graph.c', 'lanes.c', 'pair.c', 'polynomial.c', 'scales.c', 'shadow.c', 'split.c')
chip_wrappers += files('pairs.cuh', 'scales.cuh', 'tcgen05.cuh', 'whole_rows.cuh')

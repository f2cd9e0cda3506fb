sources += files('descriptor.c', 'entry.c', 'expression.c', 'file.c', 'fragment.c', 'kernel.c', 'launcher.c',
  'line.c', 'names.c', 'mirror.c', 'operator.c', 'pipeline.c', 'role.c', 'seam.c', 'step.c', 'token.c', 'transfer.c', 'wrappers.c')
sources += files('chain.c', 'chain_kernel.c', 'chain_launcher.c', 'dispatch.c', 'queue_builder.c', 'runs.c', 'walk.c', 'work.c')
sources += custom_target('wrappers', output: 'cuda_wrappers.c',
  input: files('../plan/placement.h', '../plan/queues.h', '../plan/view.h', '../plan/walk.h') + files(
    '../chain/dealer.h', '../chain/record.h', '../chain/script.h', 'cuda/records.cuh', 'cuda/steps.cuh',
    'cuda/barriers.cuh', 'cuda/boxes.cuh', 'cuda/fragments.cuh', 'cuda/integer.cuh', 'cuda/launcher.cuh',
    'cuda/numbers.cuh', 'cuda/packed.cuh', 'cuda/rows.cuh', 'cuda/runs.cuh', 'cuda/stream.cuh', 'cuda/tensor.cuh', 'cuda/tensor_map.cuh', 'cuda/tiles.cuh',
    'cuda/wait.cuh', 'cuda/warp.cuh', 'cuda/work.cuh') + chip_wrappers,
  command: [embed, 'EMBEDDED_CUDA', '@OUTPUT@', '@INPUT@'])

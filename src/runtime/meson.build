# Where the setup script unpacks NVIDIA's package on a machine with no CUDA toolkit.
add_project_arguments('-DTWILL_NVRTC_FOLDER="@0@"'.format(meson.project_source_root() / '.deps/nvrtc/lib'),
  language: 'c')
sources += files('array.c', 'buffer.c', 'data.c', 'execute.c', 'noise.c', 'npy.c', 'nvrtc.c', 'reference.c',
  'reference_access.c', 'run.c', 'tile_math.c', 'validate.c')
sources += files('bench.c', 'calibrate.c', 'census.c', 'check.c', 'draw.c', 'tolerance.c', 'unaligned.c')
sources += custom_target('probes', input: files('probes.cu'), output: 'probes.c',
  command: [embed, 'EMBEDDED_PROBES', '@OUTPUT@', '@INPUT@'])
sources += files('compile.c', 'grid.c', 'jitlink.c', 'predict.c', 'predict_outside.c', 'predict_traffic.c',
  'shares.c', 'simulate.c', 'steps.c', 'steps_predict.c',
  'toolkit.c', 'walk.c', 'workspace.c')

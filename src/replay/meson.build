# Where the setup script unpacks NVIDIA's package on a machine whose toolkit lacks it.
add_project_arguments(
  '-DTWILL_NVDISASM_PROGRAM="@0@"'.format(meson.project_source_root() / '.deps/nvdisasm/bin/nvdisasm'), language: 'c')
sources += files('arithmetic.c', 'barrier.c', 'control.c', 'disassemble.c', 'fetch.c', 'flags.c', 'issue.c', 'launch_file.c', 'lanes.c', 'memory.c', 'opcode.c',
  'profile.c', 'register.c', 'replay.c', 'sass.c', 'tensor.c')

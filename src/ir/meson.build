sources += files('alias.c', 'build.c', 'build_mma.c', 'function.c', 'opcode.c', 'print.c', 'program.c',
  'scaled.c', 'updates.c', 'verify.c')

sources += files('alias.c', 'build.c', 'build_mma.c', 'function.c', 'opcode.c', 'print.c', 'program.c',
  'scaled.c', 'terms.c', 'updates.c', 'verify.c')

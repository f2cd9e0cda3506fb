sources += files('build.c', 'function.c', 'opcode.c', 'print.c', 'program.c', 'verify.c')

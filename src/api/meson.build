sources += files('builder.c', 'context.c', 'kernel.c', 'kernel_call.c', 'kernel_emulate.c', 'kernel_launch.c',
  'kernel_make.c', 'twill.c')

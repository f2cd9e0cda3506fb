sources += files('check_progress.c', 'check_registers.c', 'check_rings.c', 'check_signals.c', 'check_waits.c',
  'counters.c', 'host_values.c', 'implied.c', 'launch.c', 'memory.c', 'mirror.c', 'peel.c', 'pin.c', 'plan.c',
  'print.c', 'ring.c', 'role.c', 'signal.c', 'step.c', 'threads.c', 'unroll.c', 'work.c')

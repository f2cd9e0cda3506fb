sources += files('channel.c', 'check_channels.c', 'check_progress.c', 'check_registers.c', 'check_signals.c',
  'check_waits.c', 'counters.c', 'foresee.c', 'implied.c', 'lap.c', 'launch.c', 'memory.c', 'mirror.c',
  'peel.c', 'plan.c', 'print.c', 'role.c', 'signal.c', 'step.c', 'threads.c', 'work.c')

sources += files('cache.c', 'calibrate.c', 'carry_over.c', 'choose.c', 'compare.c', 'dump.c', 'emit.c',
  'execute.c', 'explain.c', 'fit.c', 'generate.c', 'job.c', 'load.c', 'options.c', 'overwrite.c', 'pick.c',
  'proof.c', 'replay.c', 'solve.c', 'tuned.c')

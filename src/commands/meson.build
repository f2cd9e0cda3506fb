sources += files('advice.c', 'automatic.c', 'run_counts.c', 'cache.c', 'calibrate.c', 'carry_over.c', 'choose.c', 'combine.c', 'compare.c',
  'defaults.c', 'dispatch.c', 'dump.c', 'emit.c', 'execute.c', 'explain.c', 'fit.c', 'generate.c', 'job.c',
  'less_code.c', 'load.c', 'meaning.c', 'options.c', 'overwrite.c', 'pick.c', 'proof.c', 'python.c', 'replay.c',
  'share_code.c', 'solve.c', 'space.c', 'steps.c', 'steps_report.c', 'tuned.c')

sources += files('estimate.c', 'lock.c', 'measure.c', 'power.c', 'profile.c', 'ranking.c', 'resume.c',
  'search.c', 'simulate.c', 'stage.c', 'tune.c')

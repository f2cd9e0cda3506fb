sources += files('estimate.c', 'lock.c', 'meaning.c', 'measure.c', 'power.c', 'profile.c', 'ranking.c',
  'resume.c', 'search.c', 'simulate.c', 'space.c', 'stage.c', 'tune.c')

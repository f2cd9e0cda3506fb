sources += files('estimate.c', 'grid.c', 'lock.c', 'meaning.c', 'measure.c', 'power.c', 'profile.c',
  'ranking.c', 'resume.c', 'search.c', 'space.c', 'stage.c', 'tune.c')

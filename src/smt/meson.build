sources += files('alternatives.c', 'anneal.c', 'branch.c', 'core.c', 'crossings.c', 'cycles.c', 'encode.c',
  'encode_groups.c', 'encode_storage.c', 'formula.c', 'groups.c', 'insert.c', 'interrupt.c', 'interval.c',
  'links.c', 'move.c', 'normalise.c', 'occupancy.c', 'one_order.c', 'overload.c', 'pressure.c', 'problem.c', 'relax.c', 'relief.c',
  'repair.c', 'search.c', 'select.c', 'sequence.c', 'strategy.c', 'symmetry.c', 'ties.c', 'tighten.c',
  'time_encode.c', 'time_search.c', 'version.c', 'window.c')

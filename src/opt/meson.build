sources += files('align.c', 'cse.c', 'fold.c', 'fold_picks.c', 'hoist.c', 'lazy.c', 'masks.c', 'maxima.c', 'merges.c', 'neighbours.c', 'nests.c', 'opt.c',
  'pairs.c', 'pieces.c', 'range.c', 'rescaled.c', 'rewrite.c', 'rows.c', 'runs.c', 'runs_join.c', 'runs_rounds.c', 'runs_share.c', 'runs_stream.c',
  'scales.c', 'simplify.c', 'softmax.c', 'stores.c', 'strips.c',
  'sums.c', 'swap.c', 'totals.c', 'transposes.c')

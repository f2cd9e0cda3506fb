sources += files('cse.c', 'hoist.c', 'masks.c', 'nests.c', 'opt.c', 'range.c', 'rewrite.c', 'simplify.c',
  'stores.c', 'sums.c', 'transposes.c')

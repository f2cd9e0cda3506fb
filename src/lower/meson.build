sources += files('access.c', 'analyse.c', 'buffer.c', 'capacity.c', 'carry.c', 'columns.c', 'contention.c',
  'cost.c', 'count.c', 'crossing.c', 'decide.c', 'depend.c', 'element.c', 'elementwise.c', 'fetch.c', 'fuse.c',
  'layout.c', 'lower.c', 'mask.c', 'node.c', 'node_kind.c', 'overwrite.c', 'packed.c', 'pad.c', 'pressure.c',
  'print.c', 'product.c', 'reduce.c', 'rescale.c', 'reuse.c', 'roll.c', 'scalars.c', 'sequential.c', 'split.c', 'store_order.c',
  'task.c', 'tie.c', 'tokens.c', 'update.c', 'verify.c', 'window.c')

sources += files('bind.c', 'check.c', 'deal.c', 'launch.c', 'read.c', 'tables.c')

sources += files('opt.c', 'range.c')

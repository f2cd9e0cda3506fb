sources += files('chips.c', 'layout.c', 'target.c')

# Each chip adds its .cuh files, which codegen embeds.
chip_wrappers = []
subdir('hopper')
subdir('blackwell')

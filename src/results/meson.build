sources += files('findings.c', 'ncu.c', 'result.c')

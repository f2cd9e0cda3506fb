units += {'function': files('test_function.c'), 'verify': files('test_verify.c')}

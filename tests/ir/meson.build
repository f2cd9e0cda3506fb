units += {'function': files('test_function.c')}

units += {'range': files('test_range.c')}

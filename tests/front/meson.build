units += {
  'kernel_errors': files('test_errors.c'),
  'kernel_read': files('test_read.c'),
}

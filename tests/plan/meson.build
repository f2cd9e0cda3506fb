units += {
  'placement': files('test_placement.c'),
  'plan_check': files('test_check.c'),
  'walk': files('test_walk.c'),
}

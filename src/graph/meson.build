sources += files('bound.c', 'certificate.c', 'check_certificate.c', 'choices.c', 'ddg.c', 'flatten.c', 'json.c',
  'machine.c', 'read.c', 'read_choices.c', 'schedule.c', 'smt2.c', 'structure.c', 'verify.c', 'write.c')
sources += custom_target('machines', input: files('../../machines/b200.yaml', '../../machines/h100.yaml'),
  output: 'machines.c',
  command: [embed, 'EMBEDDED_MACHINES', '@OUTPUT@', '@INPUT@'])

sources += files('compound.c', 'lexer.c', 'outline.c', 'outline_define.c', 'outline_tensor.c', 'read.c',
  'syntax.c', 'tokens.c', 'typing_access.c', 'typing_call.c', 'typing_expression.c', 'typing_merge.c',
  'typing_scope.c')

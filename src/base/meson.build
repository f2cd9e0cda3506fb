sources += files('arena.c', 'diag.c', 'file.c', 'json.c', 'names.c', 'number.c', 'process.c', 'suggest.c', 'text.c',
  'workers.c', 'yaml.c', 'yaml_json.c', 'yaml_quote.c', 'yaml_value.c')

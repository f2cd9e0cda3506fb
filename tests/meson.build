random_graph = declare_dependency(
  link_with: static_library('random_graph', 'support/random_graph.c', include_directories: '.',
    dependencies: twill),
  include_directories: '.', dependencies: twill)
executable('print_random', 'support/print_random.c', dependencies: random_graph)

# Every test program speaks TAP, and runs in the project's root.
check = dependency('check', required: false, disabler: true)
suite = declare_dependency(
  link_with: static_library('suite', 'support/suite.c', include_directories: '.', dependencies: check),
  include_directories: '.', dependencies: [check, twill, random_graph])

# Each folder adds its Check programs to `units` as name: [sources].
units = {}
foreach folder : ['base', 'graph', 'ir', 'front', 'opt', 'plan', 'codegen', 'emulator', 'runtime', 'tune', 'fuzz', 'library']
  subdir(folder)
endforeach

foreach name, files : units
  test(name, executable('test_' + name, files, dependencies: suite),
    protocol: 'tap', suite: 'unit', timeout: 600, workdir: meson.project_source_root())
endforeach

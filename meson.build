project('twill', 'c',
  version: '0.2.0',
  license: 'MIT',
  meson_version: '>=1.0',
  default_options: ['c_std=c11', 'warning_level=2', 'buildtype=debugoptimized', 'libdir=lib'])

cc = meson.get_compiler('c')
add_project_arguments('-D_GNU_SOURCE', '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes',
  # These keep the IR's kinds of id apart; see src/ir/ids.h.
  '-Werror=enum-conversion', '-Werror=enum-compare',
  # Results repeat from machine to machine only if no compiler fuses a product by itself.
  '-ffp-contract=off',
  '-DTWILL_VERSION="@0@"'.format(meson.project_version()), language: 'c')

# The Python package's wheel takes Z3 from the package z3-solver.
wheel = get_option('wheel')
if wheel
  subdir('python')
else
  z3 = dependency('z3')
endif

libraries = [
  z3,
  dependency('yaml-0.1'),
  dependency('jansson'),
  dependency('threads'),
  dependency('dl'),
  cc.find_library('m'),
]
includes = include_directories('include', 'src')

embed = find_program('tools/embed.py')

# Each folder of src/ adds its files to `sources`.
sources = []
foreach folder : ['base', 'graph', 'target', 'ir', 'front', 'opt', 'lower', 'smt', 'plan', 'chain', 'codegen', 'replay', 'report', 'driver',
                  'emulator', 'runtime', 'results', 'commands', 'tune', 'api']
  subdir('src' / folder)
endforeach

# twillc and the tests link this one.
internals = static_library('twill', sources, include_directories: includes, dependencies: libraries)
twill = declare_dependency(link_with: internals, include_directories: includes, dependencies: libraries)

subdir('src/cli')

exports = 'src/api/exports.map'
exporting = {'link_whole': internals, 'dependencies': libraries, 'link_depends': exports, 'install': true,
  'link_args': '-Wl,--version-script=' + meson.current_source_dir() / exports}
public = include_directories('include')
# The program and the library are declared here so that they are built at the top of the build folder.
twillc = executable('twillc', cli_sources, include_directories: public, link_with: internals, install: true,
  install_dir: wheel ? package_folder : get_option('bindir'))
if wheel
  shared_module('twill', kwargs: exporting, install_dir: package_folder)
  subdir_done()
endif
libtwill = shared_library('twill', kwargs: exporting, version: meson.project_version())
meson.override_dependency('twill', declare_dependency(link_with: libtwill, include_directories: public))
meson.override_find_program('twillc', twillc)

install_headers('include/twill.h')
import('pkgconfig').generate(name: 'twill', libraries: ['-L${libdir}', '-Wl,-rpath,${libdir}', '-ltwill'],
  description: 'Compiles loops into warp-specialised CUDA kernels')
custom_target('man', output: 'twillc.1', command: [twillc, '--help=man'], capture: true,
  install: true, install_dir: get_option('mandir') / 'man1')
custom_target('completion', output: 'twillc.bash', command: [twillc, '--help=bash'], capture: true,
  install: true, install_dir: get_option('datadir') / 'bash-completion/completions')
foreach folder : ['docs', 'examples', 'schemas']
  install_subdir(folder, install_dir: get_option('datadir') / 'doc/twill', exclude_directories: '__pycache__')
endforeach

subdir('tests')

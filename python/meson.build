python = import('python').find_installation(pure: false)
package_folder = python.get_install_dir() / 'twill'
install_subdir('twill', install_dir: python.get_install_dir(), exclude_directories: '__pycache__')

z3_folder = run_command(python, '-c', 'import importlib.util as u; print(*u.find_spec("z3").submodule_search_locations)',
  check: true).stdout().strip()
z3 = declare_dependency(compile_args: ['-isystem', z3_folder / 'include'],
  link_args: ['-L' + z3_folder / 'lib', '-lz3'])

# The wheel carries these beside the program and the library. Debian's static archives cannot go into a library.
add_project_link_arguments('-Wl,-rpath,$ORIGIN', language: 'c')
foreach name : ['libyaml-0.so.2', 'libjansson.so.4']
  path = run_command(cc.cmd_array(), '-print-file-name=' + name, check: true).stdout().strip()
  custom_target(name, output: name, command: ['cp', '-L', path, '@OUTPUT@'], install: true, install_dir: package_folder)
endforeach

project(
  'bagmix',
  'c', 'cpp', 'cython',
  license: 'BSD-3-Clause',
  meson_version: '>=1.3',
  default_options: ['buildtype=release', 'cpp_std=c++17', 'warning_level=2'],
)

py = import('python').find_installation(pure: false)

subdir('cext')

install_subdir('src/bagmix', install_dir: py.get_install_dir(), exclude_directories: [
  '__pycache__', 'cli/__pycache__', 'encoding/__pycache__', 'features/__pycache__', 'io/__pycache__',
  'mixture/__pycache__', 'plots/__pycache__', 'recipes/__pycache__', 'runtime/__pycache__', 'topics/__pycache__',
])

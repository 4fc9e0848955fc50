project(
  'bagmix',
  'c', 'cpp', 'cython',
  license: 'BSD-3-Clause',
  meson_version: '>=1.5',
  default_options: ['buildtype=release', 'cpp_std=c++17', 'warning_level=2'],
)

if meson.get_compiler('cpp').get_argument_syntax() == 'msvc'
  error('The kernels use the vector extensions of GCC and Clang. On Windows, install the wheel: see docs/installing.md')
endif

py = import('python').find_installation(pure: false)

subdir('cext')

# Meson has no patterns for this.
caches = ['__pycache__']
foreach package : [
  'benchmark', 'classify', 'classify/bayes', 'classify/svm', 'classify/topics', 'cli', 'compat', 'data', 'datasets',
  'encoding', 'encoding/summaries', 'evidence', 'features', 'io', 'io/corpora', 'io/models', 'io/tables', 'mixture', 'mixture/families', 'mixture/fit',
  'mixture/start', 'plots', 'runtime', 'text', 'topics', 'utils', 'workflows', 'workflows/recipes',
]
  caches += package / '__pycache__'
endforeach
install_subdir('src/bagmix', install_dir: py.get_install_dir(), exclude_directories: caches)

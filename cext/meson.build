# The kernels are compiled once for each instruction set; dispatch.cpp picks among them at import.
avx2 = ['-mavx2', '-mfma']
avx512 = avx2 + ['-mavx512f', '-mavx512bw', '-mavx512dq', '-mavx512vl']
instruction_sets = {
  'x86_64': {'baseline': [], 'avx2': avx2, 'avx512': avx512, 'avx512vnni': avx512 + ['-mavx512vnni']},
  'aarch64': {'baseline': [], 'neondot': ['-march=armv8.2-a+dotprod']},
}.get(host_machine.cpu_family(), {'baseline': []})

# Vectors never cross a library boundary, so notes on their calling convention do not apply.
kernel_args = ['-ffp-contract=fast', '-fno-math-errno', '-fno-exceptions', '-Wno-psabi']

link_args = []
if host_machine.system() == 'windows'
  # Windows keeps the stack aligned to 16 bytes only, yet GCC spills wider vectors with instructions that need more.
  if meson.get_compiler('cpp').get_id() == 'gcc'
    kernel_args += '-Wa,-muse-unaligned-vector-move'
  endif
  # The little that is used of these is linked in, so that a wheel need carry only OpenMP's libraries.
  link_args = ['-static-libgcc', '-static-libstdc++']
endif

builds = []
foreach name, flags : instruction_sets
  builds += static_library(
    name,
    ['kernels/table.cpp', 'kernels/precise/table.cpp'],
    cpp_args: kernel_args + flags + ['-DKERNEL_TABLE=' + name + '_kernels', '-DPRECISE_TABLE=' + name + '_precise_kernels'],
    gnu_symbol_visibility: 'hidden',
    pic: true,
  )
endforeach

libomp = get_option('libomp')
if libomp == ''
  openmp = dependency('openmp', language: 'cpp', required: get_option('openmp'))
else
  # On macOS, Meson would take Homebrew's. pyproject.toml says why a wheel must not carry that one.
  openmp = declare_dependency(
    compile_args: ['-Xpreprocessor', '-fopenmp', '-I' + libomp / 'include'],
    link_args: ['-L' + libomp / 'lib', '-lomp', '-Wl,-rpath,' + libomp / 'lib'],
  )
endif
driver_args = ['-fno-math-errno', '-fno-trapping-math']
if not openmp.found()
  # Cython still stores each loop's thread count, which only the OpenMP pragmas read.
  driver_args += '-Wno-unused-but-set-variable'
endif

py.extension_module(
  '_kernels',
  ['bindings/_kernels.pyx', 'kernels/dispatch.cpp'],
  cython_args: ['--module-name', 'bagmix.runtime._kernels'],
  cpp_args: driver_args,
  override_options: ['cython_language=cpp'],
  dependencies: openmp,
  link_with: builds,
  link_args: link_args,
  limited_api: '3.11',
  install: true,
  subdir: 'bagmix/runtime',
)

py.extension_module(
  '_openmp',
  'bindings/_openmp.pyx',
  cython_args: ['--module-name', 'bagmix.runtime._openmp'],
  override_options: ['cython_language=cpp'],
  dependencies: openmp,
  link_args: link_args,
  limited_api: '3.11',
  install: true,
  subdir: 'bagmix/runtime',
)

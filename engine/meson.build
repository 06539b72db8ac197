engine_include = include_directories('.')

# What is pure or only reads the host builds, and is tested, without DPDK.
core_sources = []
subdir('base')
subdir('wire')
subdir('rc')
subdir('evidence')
subdir('verdict')
subdir('host')
subdir('capture')
subdir('transit')
subdir('flow')
subdir('cluster')
subdir('monitor')
subdir('meeting')
core_needs = [bsd, isal, jansson, libm, mnl, pcap, sodium, threads, verbs, yaml, zlib]
core = declare_dependency(
  link_with: static_library('core', core_sources, dependencies: core_needs),
  include_directories: engine_include,
  dependencies: core_needs,
)

live_sources = []
subdir('port')
subdir('peer')
subdir('measure')
subdir('serve')
subdir('craft')
subdir('probe')
subdir('experiment')
subdir('trace')
subdir('diag')
subdir('agent')
subdir('ranks')
live_needs = [core, dpdk, rdmacm, seccomp, threads]
engine = declare_dependency(
  link_with: static_library('live', live_sources, dependencies: live_needs),
  dependencies: live_needs,
)

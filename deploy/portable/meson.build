# The archive's own DPDK. An EAL with the name librte_eal.so loads every driver that the host has
# installed, and fails if one does not load. Under any other name it loads none.
dpdk_parts = {
  # The drivers are those of debian/rules.
  'dpdk': ['eal', 'ethdev', 'hash', 'kvargs', 'mbuf', 'mempool', 'meter', 'net', 'pci', 'rcu',
    'ring', 'telemetry', 'bus_auxiliary', 'bus_pci', 'bus_vdev', 'mempool_ring', 'net_af_packet',
    'net_af_xdp', 'net_bnxt', 'net_memif', 'net_null', 'net_pcap', 'net_ring'],
  # This one needs a recent libmlx5 on the host, so it is loaded only for a ConnectX.
  'mlx5': ['common_mlx5', 'net_mlx5'],
}
dpdk_directory = dependency('libdpdk').get_variable('libdir')
whole = {}
foreach part, names : dpdk_parts
  args = ['-Wl,-Bsymbolic-functions', '-Wl,--whole-archive']
  foreach name : names
    args += dpdk_directory / 'librte_@0@.a'.format(name)
  endforeach
  whole += {part: args + '-Wl,--no-whole-archive'}
endforeach

# Meson wants a source file for each library.
nothing = configure_file(output: 'nothing.c', command: 'true', capture: true)
own_dpdk = shared_library('rdmapkt-dpdk', nothing,
  link_args: whole['dpdk'],
  dependencies: [bsd, libm, pcap, threads, dependency('libbpf'), dependency('libxdp'),
    dependency('numa')],
  install: true, install_dir: 'lib/rdmapkt')
shared_library('rdmapkt-mlx5', nothing,
  link_args: whole['mlx5'],
  link_with: own_dpdk,
  dependencies: [bsd, libm, threads, verbs, dependency('libmlx5')],
  install: true, install_dir: 'lib/rdmapkt')

dpdk = declare_dependency(
  compile_args: '-DRDMAPKT_PORTABLE',
  link_with: own_dpdk,
  dependencies: dpdk.partial_dependency(compile_args: true, includes: true))

# The shared libarchive would bring libxml2, ICU and libstdc++, which need a later glibc. The linker
# drops the formats that we do not use, but first insists on two libraries that they name.
archive = declare_dependency(
  link_args: '-Wl,--gc-sections',
  dependencies: [cc.find_library('archive', static: true), dependency('liblzma'),
    dependency('nettle'), zlib])

portable = declare_dependency(
  link_args: [
    # Unlike a RUNPATH, an RPATH also serves the libraries' own needs, and wins over LD_LIBRARY_PATH.
    '-Wl,--disable-new-dtags',
    # With LTO, the linker would take arc4random() from glibc, which has it only from 2.36.
    '-Wl,--push-state,--no-as-needed,-lbsd,--pop-state',
  ],
  link_whole: static_library('old_glibc', 'old_glibc.c', c_args: '-fno-builtin',
    gnu_symbol_visibility: 'hidden', override_options: 'b_lto=false'))

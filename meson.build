project('rdmapkt', 'c',
  version: '0.2.0',
  license: 'BSD-3-Clause',
  meson_version: '>= 0.61',
  default_options: ['c_std=gnu11', 'warning_level=2', 'optimization=3', 'debug=true', 'b_lto=true'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DRDMAPKT_VERSION="@0@"'.format(meson.project_version()),
  '-DRDMAPKT_FLOWS="@0@"'.format(get_option('prefix') / get_option('datadir') / 'rdmapkt/flows'),
  '-Wshadow', '-Wmissing-prototypes', '-Wstrict-prototypes', '-Wvla', '-Wformat=2',
  # The second is clang's remark that it did not unroll a loop as asked, which costs only speed.
  cc.get_supported_arguments('-Wno-format-truncation', '-Wno-pass-failed'),
  language: 'c',
)

archive = dependency('libarchive')
bsd = dependency('libbsd')
dpdk = dependency('libdpdk', version: '>= 21.11', include_type: 'system')
isal = dependency('libisal')
jansson = dependency('jansson')
libm = cc.find_library('m')
microhttpd = dependency('libmicrohttpd', version: '>= 0.9.71', include_type: 'system')
mnl = dependency('libmnl')
pcap = dependency('libpcap')
rdmacm = dependency('librdmacm', include_type: 'system')
seccomp = dependency('libseccomp')
sodium = dependency('libsodium')
threads = dependency('threads')
verbs = dependency('libibverbs', include_type: 'system')
yaml = dependency('yaml-0.1')
zlib = dependency('zlib')

# RHEL's package of DPDK has neither driver. ./dev shows these warnings too.
foreach driver, use : {'af_packet': 'Kernel interfaces', 'memif': '--loopback'}
  if not cc.has_header_symbol('rte_config.h', 'RTE_NET_' + driver.to_upper(), dependencies: dpdk)
    warning('@0@ will not work, because this DPDK has no @1@ driver; see docs/install.md'.format(
      use, driver))
  endif
endforeach

# Later releases need more of the header that this replaces, and so does a DPDK built for AVX.
only_sse = include_directories('engine/port/sse')
if dpdk.version().version_compare('< 23') and cc.compiles('#include <rte_ethdev.h>',
    args: '-Werror=implicit-function-declaration', include_directories: only_sse,
    dependencies: dpdk, name: 'DPDK with only SSE')
  dpdk = declare_dependency(include_directories: only_sse, dependencies: dpdk)
endif

portable = []
if get_option('portable')
  subdir('deploy/portable')
endif

subdir('engine')
subdir('apps')
subdir('flows')
subdir('deploy')
subdir('docs')
subdir('tests')

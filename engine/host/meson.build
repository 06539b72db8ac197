core_sources += files(
  'cores.c',
  'netdev.c',
  'netlink.c',
  'process.c',
  'rdma.c',
  'sysfs.c',
)

live_sources += files(
  'faults.c',
  'loopback.c',
  'mirror.c',
  'reflector.c',
  'server.c',
)

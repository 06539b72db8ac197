live_sources += files(
  'faults.c',
  'loopback.c',
  'reflector.c',
  'server.c',
)

live_sources += files(
  'clients.c',
  'faults.c',
  'listener.c',
  'loopback.c',
  'mirror.c',
  'perftest_server.c',
  'reflector.c',
  'server.c',
  'verbs_server.c',
)

live_sources += files(
  'clients.c',
  'faults.c',
  'hop_errors.c',
  'listener.c',
  'loopback.c',
  'mirror.c',
  'path_answers.c',
  'perftest_server.c',
  'reflector.c',
  'server.c',
  'verbs_path_answers.c',
  'verbs_server.c',
)

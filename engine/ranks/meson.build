live_sources += files(
  'coordinator.c',
  'exchange.c',
  'follower.c',
  'own_watcher.c',
  'roster.c',
  'router_names.c',
  'surveyor.c',
  'watcher.c',
  'worker.c',
)

live_sources += files(
  'coordinator.c',
  'worker.c',
)

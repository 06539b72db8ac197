live_sources += files(
  'diag.c',
  'prober.c',
  'steps.c',
)

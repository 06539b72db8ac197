core_sources += files(
  'error.c',
  'histogram.c',
  'number.c',
  'sequence.c',
  'stop.c',
)

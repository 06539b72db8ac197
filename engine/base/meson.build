core_sources += files(
  'error.c',
  'histogram.c',
  'list.c',
  'number.c',
  'phrase.c',
  'sequence.c',
  'spelling.c',
  'stop.c',
)

core_sources += files(
  'document.c',
  'error.c',
  'histogram.c',
  'list.c',
  'number.c',
  'phrase.c',
  'sequence.c',
  'shell.c',
  'spelling.c',
  'statistics.c',
  'stop.c',
  'utf8.c',
)

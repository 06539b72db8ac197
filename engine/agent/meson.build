live_sources += files(
  'writer.c',
)

live_sources += files(
  'blast.c',
  'raw_lat.c',
  'raw_result.c',
  'rc.c',
)

live_sources += files(
  'blast.c',
  'cnp_delay.c',
  'lane.c',
  'meter.c',
  'raw_lat.c',
  'raw_result.c',
  'rc.c',
  'rc_result.c',
  'result.c',
  'search.c',
)

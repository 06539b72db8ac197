live_sources += files(
  'loss.c',
  'map.c',
  'rewrite.c',
  'round.c',
  'suspects.c',
  'tracer.c',
  'tree.c',
  'vanishing.c',
  'wanted.c',
)

live_sources += files(
  'flows.c',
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

live_sources += files(
  'flows.c',
  'loss.c',
  'map.c',
  'placement.c',
  'rewrite.c',
  'round.c',
  'router_errors.c',
  'suspects.c',
  'tracer.c',
  'tree.c',
  'vanishing.c',
  'wanted.c',
)

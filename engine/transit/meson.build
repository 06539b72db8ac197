transit_sources = files(
  'alignment.c',
  'conclusion.c',
  'flows.c',
  'held_frame.c',
  'intake.c',
  'matcher.c',
  'resends.c',
  'tally.c',
  'window.c',
)
core_sources += transit_sources

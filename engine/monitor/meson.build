core_sources += files(
  'figures.c',
  'monitor.c',
  'sightings.c',
  'totals.c',
  'tracked.c',
  'tracker.c',
)

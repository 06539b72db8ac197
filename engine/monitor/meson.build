core_sources += files(
  'figures.c',
  'monitor.c',
  'nic_errors.c',
  'places.c',
  'sightings.c',
  'totals.c',
  'tracked.c',
  'tracker.c',
)

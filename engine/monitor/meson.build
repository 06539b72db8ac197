core_sources += files(
  'figures.c',
)

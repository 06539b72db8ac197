live_sources += files(
)

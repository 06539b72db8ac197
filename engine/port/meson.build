live_sources += files(
  'af_packet.c',
  'clock.c',
  'device.c',
  'eal.c',
  'guard.c',
  'port.c',
  'profile.c',
  'queue.c',
)

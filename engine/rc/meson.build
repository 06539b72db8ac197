core_sources += files(
  'cm.c',
  'requester.c',
  'responder.c',
)

core_sources += files(
  'requester.c',
  'responder.c',
)

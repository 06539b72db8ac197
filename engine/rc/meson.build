core_sources += files(
  'cm.c',
  'dcqcn.c',
  'requester.c',
  'responder.c',
)

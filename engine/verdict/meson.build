core_sources += files(
  'finding.c',
  'judge.c',
  'notes.c',
  'rules_host.c',
  'rules_mtu.c',
  'rules_qp.c',
  'rules_wire.c',
)

live_sources += files(
  'caller.c',
  'calls.c',
  'climb_qp.c',
  'diag.c',
  'ping.c',
  'prober.c',
  'size.c',
  'steps.c',
  'trial.c',
  'verbs_diag.c',
  'verbs_prober.c',
)

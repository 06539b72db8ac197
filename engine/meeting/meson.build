core_sources += files(
  'connection.c',
  'coordinator.c',
  'framing.c',
  'handshake.c',
  'hub.c',
  'hub_admission.c',
  'launcher.c',
  'member.c',
  'node_list.c',
  'secret.c',
  'slurm.c',
)

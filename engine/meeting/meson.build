core_sources += files(
  'connection.c',
  'framing.c',
  'handshake.c',
  'hub.c',
  'hub_admission.c',
  'launcher.c',
  'member.c',
  'open_mpi.c',
  'secret.c',
  'slurm.c',
)

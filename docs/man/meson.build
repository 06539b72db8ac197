# The options and examples come from --help, so the program must run on the machine that builds it.
scdoc = find_program('scdoc', native: true,
  required: get_option('man').require(meson.can_run_host_binaries()))
if not scdoc.found()
  subdir_done()
endif

foreach page : [
  'rdmapkt', 'rdmapkt-analyze', 'rdmapkt-bw', 'rdmapkt-decode', 'rdmapkt-diag', 'rdmapkt-doctor',
  'rdmapkt-fabric', 'rdmapkt-lat', 'rdmapkt-monitor', 'rdmapkt-ping', 'rdmapkt-run', 'rdmapkt-send',
  'rdmapkt-serve', 'rdmapkt-trace',
]
  custom_target(page + '.1', input: page + '.1.scd', output: page + '.1', capture: true,
    command: [find_program('python3'), files('fill.py'), '@INPUT@', rdmapkt, scdoc],
    install: true, install_dir: get_option('mandir') / 'man1')
endforeach

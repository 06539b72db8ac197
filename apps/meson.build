app_sources = files(
  'bw.c',
  'chart.c',
  'columns.c',
  'diag.c',
  'diag_steps.c',
  'doctor.c',
  'doctor_view.c',
  'help.c',
  'json.c',
  'lat.c',
  'limits.c',
  'main.c',
  'measure_client.c',
  'measure_frames.c',
  'measure_roce.c',
  'measure_server.c',
  'measurement.c',
  'option_flow.c',
  'option_parse.c',
  'option_peer.c',
  'option_rules.c',
  'option_table.c',
  'option_values.c',
  'ping.c',
  'plot.c',
  'progress.c',
  'serve.c',
  'session.c',
  'session_describe.c',
  'session_device.c',
  'session_peer.c',
  'session_verbs.c',
  'stock_banner.c',
  'stock_results.c',
  'table.c',
  'text.c',
  'totals.c',
)

rdmapkt = executable('rdmapkt', app_sources, dependencies: engine, install: true)

# Links with the names of perftest's tools, in a directory of their own so as not to clash with it.
stock_names = ['raw_ethernet_lat', 'raw_ethernet_bw', 'raw_ethernet_burst_lat']
foreach name : stock_names
  custom_target(name, output: name, input: rdmapkt, build_by_default: true,
    command: ['ln', '-sf', 'rdmapkt', '@OUTPUT@'])
  install_symlink(name,
    install_dir: get_option('libexecdir') / 'rdmapkt',
    pointing_to: get_option('prefix') / get_option('bindir') / 'rdmapkt')
endforeach

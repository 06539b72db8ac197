app_sources = files(
  'bw.c',
  'diag.c',
  'help.c',
  'json.c',
  'lat.c',
  'main.c',
  'measure_raw.c',
  'measure_roce.c',
  'measurement.c',
  'option_parse.c',
  'option_rules.c',
  'option_table.c',
  'option_values.c',
  'serve.c',
  'session.c',
  'session_describe.c',
  'session_peer.c',
  'text.c',
)

rdmapkt = executable('rdmapkt', app_sources, dependencies: [engine, jansson], install: true)

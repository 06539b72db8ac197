configure_file(input: 'rdmapkt-monitor.service.in', output: '@BASENAME@',
  configuration: {
    'bindir': get_option('prefix') / get_option('bindir'),
    'datadir': get_option('prefix') / get_option('datadir'),
  },
  install_dir: 'lib/systemd/system')

install_data('alerts.yml', 'kubernetes.yaml', install_dir: get_option('datadir') / 'rdmapkt')

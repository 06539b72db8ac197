subdir('cli')
subdir('render')
subdir('cmd')

rdmapkt = executable('rdmapkt', cli_sources, render_sources, cmd_sources,
  dependencies: [archive, engine, microhttpd, portable],
  install_rpath: get_option('portable') ? '$ORIGIN/../lib/rdmapkt' : '',
  install: true)

installed_program = get_option('prefix') / get_option('bindir') / 'rdmapkt'
if get_option('portable')
  installed_program = '../../bin/rdmapkt'
endif

# Links with the names of perftest's tools, in a directory of their own so as not to clash with it.
perftest_names = ['raw_ethernet_lat', 'raw_ethernet_bw', 'raw_ethernet_burst_lat']
foreach name : perftest_names
  custom_target(name, output: name, input: rdmapkt, build_by_default: true,
    command: ['ln', '-sf', 'rdmapkt', '@OUTPUT@'])
  install_symlink(name,
    install_dir: get_option('libexecdir') / 'rdmapkt',
    pointing_to: installed_program)
endforeach

install_data('completion.bash',
  rename: 'rdmapkt',
  install_dir: get_option('datadir') / 'bash-completion/completions')

install_data('hardware-check',
  rename: 'rdmapkt-hardware-check',
  install_dir: get_option('bindir'),
  install_mode: 'rwxr-xr-x')

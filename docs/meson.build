install_data(
  'architecture.md', 'bundle.md', 'captures.md', 'clocks.md',
  'congestion.md', 'development.md', 'diagnosis.md', 'doctor.md',
  'fabric.md', 'fabric-example.json', 'fabric-report.png', 'fabric-result.md', 'flows.md',
  'hardware.md', 'install.md', 'interface.md', 'latency.svg', 'measuring.md', 'method.md',
  'performance.md', 'perftest.md', 'ping.md', 'ports.md', 'protocol.md', 'psn.svg', 'trace.md', 'trace.svg',
  'baseline.md',
  'launching.md', 'limits.md', 'metrics.md', 'monitor.md', 'search.md', 'troubleshooting.md', 'two-points.md',
  install_dir: get_option('datadir') / 'doc/rdmapkt/docs',
)
install_data('../CHANGELOG.md', '../CONTRIBUTING.md', '../LICENSE', '../README.md',
  install_dir: get_option('datadir') / 'doc/rdmapkt')

subdir('man')

install_data(
  'architecture.md', 'baseline.md', 'bundle.md', 'captures.md', 'clocks.md', 'congestion.md',
  'containers.md', 'development.md', 'diagnosis.md', 'doctor.md', 'fabric-example.json',
  'fabric-report.png', 'fabric-result.md', 'fabric.md', 'flows.md', 'hardware.md', 'install.md',
  'interface.md', 'latency.md', 'latency.svg', 'launching.md', 'limits.md', 'measuring.md',
  'method.md', 'metrics.md', 'monitor.md', 'nccl.md', 'new-rack.md', 'performance.md',
  'perftest.md', 'ping.md', 'ports.md', 'protocol.md', 'psn.svg', 'search.md', 'trace.md',
  'trace.svg', 'troubleshooting.md', 'two-points.md',
  install_dir: get_option('datadir') / 'doc/rdmapkt/docs',
)
install_data('../CHANGELOG.md', '../CONTRIBUTING.md', '../LICENSE', '../README.md',
  install_dir: get_option('datadir') / 'doc/rdmapkt')

subdir('man')

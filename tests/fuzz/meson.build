# Without libFuzzer they are only compiled, which is what the linter needs.
fuzzers = []
foreach name, more : {
  'frame': files('../../apps/render/frame_json.c', '../../apps/render/frame_text.c',
    '../../apps/render/line.c'),
  'baseline': files('../../apps/cli/wrap.c', '../../apps/render/baseline_compare.c',
    '../../apps/render/baseline_figures.c', '../../apps/render/baseline_load.c',
    '../../apps/render/baseline_notes.c', '../../apps/render/baseline_settings.c',
    '../../apps/render/baseline_view.c', '../../apps/render/saved_json.c',
    '../../apps/render/table.c', '../../apps/render/text.c'),
  'capture': [],
  'cluster': [],
  'cm': [],
  'exchange': files('../../engine/peer/perftest.c', '../../engine/peer/perftest_key.c',
    '../../engine/serve/clients.c', '../../engine/serve/perftest_server.c'),
  'fabric_probe': files('../../engine/agent/tallies.c'),
  'flow': [],
  'names': [],
  'meeting': [],
  'matcher': transit_sources,
  'path_probe': files('../../engine/serve/hop_errors.c', '../../engine/serve/path_answers.c'),
  'predictor': [],
  'snapshot': [],
  'tracker': [],
}
  fuzzers += build_target('fuzz_' + name, name + '.c', get_option('fuzz') ? more : [],
    target_type: get_option('fuzz') ? 'executable' : 'static_library',
    build_by_default: false,
    c_args: name == 'matcher' ? ['-DRP_WINDOW_FRAMES=16', '-DRP_FLOW_BUCKETS=4'] : [],
    link_args: '-fsanitize=fuzzer',
    include_directories: '../../apps',
    dependencies: [core, dpdk.partial_dependency(compile_args: true, includes: true)])
endforeach
alias_target('fuzzers', fuzzers)

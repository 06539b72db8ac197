subdir('fuzz')

cmocka = dependency('cmocka', required: get_option('tests'))
if not cmocka.found()
  subdir_done()
endif

foreach name : ['base', 'cm', 'dcqcn', 'fast_paths', 'host', 'loss_runs', 'rc_link', 'requester',
  'responder', 'verdict', 'wire']
  test(name, executable('test_' + name, 'unit/test_' + name + '.c', dependencies: [core, cmocka]),
    timeout: 300)
endforeach

test('hop_names', executable('test_hop_names', 'unit/test_hop_names.c',
  dependencies: [core, cmocka]))

foreach name : ['launcher', 'meeting']
  test(name, executable('test_' + name, 'unit/test_' + name + '.c', dependencies: [core, cmocka]))
endforeach

test('search', executable('test_search', 'unit/test_search.c', '../engine/measure/search.c',
  dependencies: [core, cmocka]))

test('nic_matcher', executable('test_nic_matcher', 'unit/test_nic_matcher.c',
  dependencies: [engine, cmocka]))

test('long_watch', executable('test_long_watch', 'unit/test_long_watch.c',
  dependencies: [engine, cmocka]))

fabric_views = static_library('fabric_views',
  '../apps/cli/wrap.c', '../apps/render/fabric_json.c',
  '../apps/render/fabric_json_findings.c', '../apps/render/fabric_json_matrix.c',
  '../apps/render/fabric_load.c', '../apps/render/fabric_load_keys.c',
  '../apps/render/fabric_text.c', '../apps/render/finding_json.c', '../apps/render/json.c',
  '../apps/render/record.c', '../apps/render/saved_json.c', '../apps/render/text.c',
  include_directories: '../apps', dependencies: core.partial_dependency(compile_args: true,
    includes: true))
foreach name : ['cluster_verdict_hosts', 'cluster_verdict_links', 'cluster_verdict_report']
  test(name, executable('test_' + name, 'unit/test_' + name + '.c',
    link_with: fabric_views, include_directories: '../apps', dependencies: [core, cmocka]))
endforeach

executable('frametool', 'tools/frametool.c', dependencies: core)
executable('mangler', 'tools/mangler.c', dependencies: core)
metrics_sources = files('../apps/cmd/metrics_bodies.c', '../apps/cmd/metrics_clients.c',
  '../apps/cmd/metrics_http.c', '../apps/cmd/metrics_server.c', '../apps/cmd/metrics_socket.c',
  '../apps/render/exposition.c', '../apps/render/metrics.c')
executable('publisher', 'tools/publisher.c', metrics_sources, include_directories: '../apps',
  dependencies: [core, microhttpd])
executable('obey', 'tools/obey.c', dependencies: engine)

shared_module('verbs_standin', 'tools/verbs_standin.c', dependencies: core)
shared_module('clock_step', 'tools/clock_step.c')
shared_module('irdma_shim', 'tools/irdma_shim.c', dependencies: [verbs, cc.find_library('dl')])

card_sources = files('card/card.c', 'card/clock.c', 'card/devx.c', 'card/driver.c', 'card/mlx5dv.c',
  'card/objects.c', 'card/rings.c', 'card/sniffer.c', 'card/steering.c', 'card/verbs.c')
card_args = []
card_needs = [core, dpdk, threads, cc.find_library('dl')]
# Only the mock of bnxt is a DPDK driver, and needs the headers that drivers are built with.
if get_option('driver_headers') != ''
  card_sources += files('card/bnxt.c')
  card_args += ['-isystem', get_option('driver_headers'), '-DALLOW_INTERNAL_API',
    '-DALLOW_EXPERIMENTAL_API']
  card_needs += cc.find_library('rte_bus_pci')
endif
shared_library('card', card_sources, c_args: card_args, dependencies: card_needs)
executable('careless', 'card/careless.c', dependencies: [core, dpdk])

executable('pingpong', 'bench/pingpong.c', dependencies: dpdk)
executable('recorder', 'bench/recorder.c', dependencies: core)
foreach name : ['one_core', 'receive']
  executable(name, 'bench/' + name + '.c', dependencies: engine)
endforeach

# The engine once more, on a simulated clock. Without LTO, the linker can replace its entropy.
reads_core = cc.get_id() == 'clang' and get_option('b_lto') ? ['-flto'] : [] # which is bitcode
ladder_sources = files('sim/bounds.c', 'sim/ends.c', 'sim/fabric.c', 'sim/fault.c',
  'sim/flights.c', 'sim/ladder.c', 'sim/link.c', 'sim/onlooker.c', 'sim/period.c',
  'sim/printout.c', 'sim/scenario.c', 'sim/score.c', 'sim/truth.c')
executable('ladder', ladder_sources, live_sources,
  c_args: ['-include', meson.current_source_dir() / 'sim/clock.h'],
  link_args: ['-Wl,--wrap=rp_process_entropy', reads_core],
  dependencies: live_needs,
  build_by_default: get_option('b_sanitize') == 'none', # only the soak runs it under those
  override_options: ['optimization=1', 'b_lto=false'])

executable('watched', 'sim/cluster/clos.c', 'sim/cluster/score.c', 'sim/cluster/script.c',
  'sim/cluster/tasks.c', 'sim/cluster/watched.c', dependencies: core)

executable('cluster', 'sim/cluster/clos.c', 'sim/cluster/main.c', 'sim/cluster/score.c',
  'sim/cluster/tasks.c',
  objects: rdmapkt.extract_objects(cli_sources, render_sources),
  include_directories: '../apps',
  dependencies: engine)

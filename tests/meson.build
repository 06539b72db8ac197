cmocka = dependency('cmocka', required: get_option('tests'))
if not cmocka.found()
  subdir_done()
endif

foreach name : ['base', 'rc_link', 'requester', 'responder', 'verdict', 'wire']
  test(name, executable('test_' + name, 'unit/test_' + name + '.c', dependencies: [core, cmocka]),
    timeout: 300)
endforeach

executable('frametool', 'tools/frametool.c', dependencies: core)

verbs_headers = dependency('libibverbs').partial_dependency(compile_args: true)
shared_module('verbs_standin', 'tools/verbs_standin.c', dependencies: [core, verbs_headers])

executable('pingpong', 'bench/pingpong.c', dependencies: dpdk)
executable('receive', 'bench/receive.c', dependencies: engine)

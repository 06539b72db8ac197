cmocka = dependency('cmocka', required: get_option('tests'))
if not cmocka.found()
  subdir_done()
endif

foreach name : ['base', 'rc_link', 'requester', 'responder', 'verdict', 'wire']
  test(name, executable('test_' + name, 'unit/test_' + name + '.c', dependencies: [core, cmocka]),
    timeout: 300)
endforeach

executable('frametool', 'tools/frametool.c', dependencies: core)

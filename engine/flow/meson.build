core_sources += files(
  'compose.c',
  'document.c',
  'match.c',
  'recipe.c',
  'script.c',
  'value.c',
)

/* Names in the commands that we print for pasting. */
#pragma once

#include "base/phrase.h"

/* @name as one word that a shell takes as text. An ordinary name comes back as it is. */
struct rp_phrase rp_shell_word(const char *name);

/* How signals end a run. */
#pragma once

#include <stdbool.h>

/* A closed pipe requests a stop, and a file at its size limit is like a full disk. */
void signals_survive_failed_writes(void);

/*
 * From here on Ctrl-C, SIGTERM and SIGHUP request a stop too. Call it once there is something to
 * close or to report; until then they simply end the program, even while it waits for a FIFO.
 */
void signals_catch(void);

/* The same, but SIGHUP requests a reload, and a closed pipe only fails the write. */
void signals_catch_as_service(void);

/* True once for any number of SIGHUPs since the last call. */
bool signals_take_reload(void);

bool signals_had_sigterm(void);

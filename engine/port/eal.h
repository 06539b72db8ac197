/* DPDK's environment: memory, cores and logging. It starts once, and ends with the process. */
#pragma once

#include <stdio.h>

#include "base/phrase.h"
#include "host/cores.h"
#include "port/device.h"

struct rp_eal_config {
	const struct rp_cores *cores; /* the caller is pinned to the first */
	const struct rp_device *device;
	unsigned int ports;	/* how many such devices will be opened */
	const char *extra_args; /* the user's, with spaces between them; may be NULL */
	FILE *log;		/* for DPDK's messages; NULL keeps them quiet */
	bool verbose_sets_log;	/* in some commands, --verbose has another job */
};

int rp_eal_start(const struct rp_eal_config *config, struct rp_error *err);

/* Where EAL exits or aborts, rp_eal_start() cannot return. @give_up then ends the process. */
void rp_eal_on_fatal_error(void (*give_up)(const struct rp_error *err));

bool rp_eal_has_hugepages(void);

/* A sentence that tells the user how to see DPDK's messages. */
const char *rp_eal_log_advice(void);

/* The memory that DPDK takes for one such device. VFIO pins all of it, and not only the buffers. */
size_t rp_eal_heap_bytes(const struct rp_device *device);
bool rp_eal_pins_its_heap(const struct rp_device *device);

/* The first complaint that DPDK has logged since the last call, or else strerror(@code). */
struct rp_phrase rp_eal_complaint(int code);
void rp_eal_forget_complaint(void);

/* Runs @work on the @index-th core of the configuration (from 1), until it returns. */
void rp_eal_launch(unsigned int index, int (*work)(void *), void *argument);
void rp_eal_join(unsigned int index);

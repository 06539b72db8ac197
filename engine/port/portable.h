/* What two drivers need from the portable archive. An installed DPDK finds those files itself. */
#pragma once

#include "port/device.h"

/* Call it before EAL starts. In any other build it does nothing. */
int rp_portable_prepare_driver(const struct rp_device *device, struct rp_error *err);

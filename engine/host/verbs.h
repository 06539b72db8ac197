/* Opening an RDMA device through libibverbs. */
#pragma once

#include <infiniband/verbs.h>

/* NULL, with errno set, if that fails; ENODEV if the library does not list it. */
struct ibv_context *rp_verbs_open(const char *device);

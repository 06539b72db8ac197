/* Opening an RDMA device through libibverbs. */
#pragma once

#include <infiniband/verbs.h>

#define RP_NO_RDMA_CM                                                                              \
	"cannot open rdma_cm: %s; modprobe rdma_ucm, or in a container pass in "                   \
	"/dev/infiniband/rdma_cm"

/* NULL, with errno set, if that fails; ENODEV if the library does not list it. */
struct ibv_context *rp_verbs_open(const char *device);

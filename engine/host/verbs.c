#include "host/verbs.h"

struct ibv_context *rp_verbs_open(const char *device)
{
	struct ibv_device **all = ibv_get_device_list(NULL), **one = all;
	struct ibv_context *context = NULL;
	int failure = ENODEV;

	while (one && *one && strcmp(ibv_get_device_name(*one), device) != 0)
		one++;
	if (one && *one) {
		context = ibv_open_device(*one);
		failure = errno;
	}
	if (all)
		ibv_free_device_list(all);
	errno = failure;
	return context;
}

#include "port/portable.h"

#include <bsd/string.h>
#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>

#ifndef RDMAPKT_PORTABLE
#define RDMAPKT_PORTABLE false
#endif

/* EAL's own -d would refuse a plugin below a directory that anyone may write to, such as /tmp. */
static int load_mlx5(const struct rp_device *device, struct rp_error *err)
{
	if (dlopen("librdmapkt-mlx5.so", RTLD_NOW))
		return 0;
	return rp_fail(err, ENOENT,
		       "The mlx5 driver for %s could not be loaded (%.300s). It needs the libmlx5 "
		       "of rdma-core 42 or later. Install that, or use --driver af_packet.",
		       device->name, dlerror());
}

/* libxdp reads its BPF programs from files, which the archive has in a directory beside it. */
static int locate_bpf_programs(struct rp_error *err)
{
	void *library = dlopen("libxdp.so.1", RTLD_NOW);
	char directory[PATH_MAX];

	if (!library || dlinfo(library, RTLD_DI_ORIGIN, directory))
		return rp_fail(err, ENOENT,
			       "libxdp could not be found (%.300s). Unpack the archive again.",
			       dlerror());
	strlcat(directory, "/bpf", sizeof(directory));
	setenv("LIBXDP_OBJECT_PATH", directory, true);
	return 0;
}

int rp_portable_prepare_driver(const struct rp_device *device, struct rp_error *err)
{
	if (!RDMAPKT_PORTABLE)
		return 0;
	if (device->profile == &rp_profile_mlx5)
		return load_mlx5(device, err);
	if (device->profile == &rp_profile_af_xdp)
		return locate_bpf_programs(err);
	return 0;
}

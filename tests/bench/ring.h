/* A port that delivers what it is sent, so that one core can play both ends. */
#pragma once

#include "port/eal.h"
#include "port/port.h"

static inline int open_ring(struct rp_port *port, unsigned int queues, struct rp_error *err)
{
	struct rp_cores cores = { 0 };
	struct rp_device device;

	rp_cores_claim(&cores, queues, queues, -1);
	if (rp_device_from_vdev("net_ring0", &device, err))
		return -EINVAL;
	rp_device_size(&device, queues, 0);
	if (rp_eal_start(&(struct rp_eal_config){ .cores = &cores, .device = &device, .ports = 1 },
			 err))
		return -EIO;
	return rp_port_open(port, &device, &(struct rp_port_config){ 0 }, err);
}

/* GIDs as the kernel's sockets take them. */
#pragma once

#include <sys/socket.h>

#include "wire/path.h"

/* @netdev_index is the scope of a link-local address. Returns the length of @storage in use. */
socklen_t rp_gid_to_sockaddr(const struct rp_gid *gid, uint16_t port, unsigned int netdev_index,
			     struct sockaddr_storage *storage);

bool rp_gid_from_sockaddr(const struct sockaddr *address, struct rp_gid *gid);

/* An address in any notation, or else a host name. */
bool rp_host_resolve(const char *name, struct rp_gid *gid);

/* A socket that is connected between the addresses of @path, in its DSCP; or -1. */
int rp_path_socket(const struct rp_path *path, unsigned int netdev_index, int type, int protocol,
		   uint16_t port);

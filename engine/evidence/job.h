/* What a job's environment variables select, as NCCL and UCX read them. */
#pragma once

#include "evidence/host.h"

enum rp_library {
	RP_NCCL,
	RP_UCX,
	RP_LIBRARY_COUNT,
};

/* One entry of a list of devices, such as "mlx5_0:1". */
struct rp_device_entry {
	char name[RP_RDMA_NAME_BYTES];
	struct rp_maybe port;
};

struct rp_device_list {
	const char *variable, *value;
	bool is_in_use; /* the job has set one of this library's variables */
	bool excludes;	/* the entries are those to leave out */
	bool by_prefix;
	const char *entries;
};

/* It points into @host. */
struct rp_device_list rp_job_devices(const struct rp_host *host, enum rp_library library);

/* Steps *@at, which starts as list->entries, through them. False after the last. */
bool rp_device_list_next(const char **at, struct rp_device_entry *entry);

bool rp_device_entry_matches(const struct rp_device_list *list, const struct rp_device_entry *entry,
			     const struct rp_host_port *port);

/* A list without entries selects every port. */
bool rp_device_list_selects(const struct rp_device_list *list, const struct rp_host_port *port);

/* True if it selects @port by its full name. */
bool rp_device_list_names(const struct rp_device_list *list, const struct rp_host_port *port);

/* True if a library that the job has settings for would take @port. */
bool rp_job_selects(const struct rp_host *host, const struct rp_host_port *port);

/* NCCL's list if the job has any of NCCL's variables, and else UCX's. */
struct rp_device_list rp_job_main_devices(const struct rp_host *host);

/* True if that list selects active ports, and none of them does RoCE. */
bool rp_job_avoids_roce(const struct rp_host *host);

/* The value of NCCL_IB_GID_INDEX or NCCL_IB_TC. Not set where NCCL uses its default. */
struct rp_maybe rp_nccl_number(const char *text);

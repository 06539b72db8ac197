#include "evidence/job.h"

#include <stdio.h>
#include <stdlib.h>

static bool skip(const char **at, char mark)
{
	if (**at != mark)
		return false;
	(*at)++;
	return true;
}

static struct rp_device_list nccl_devices(const struct rp_job_settings *settings)
{
	struct rp_device_list list = {
		.variable = "NCCL_IB_HCA",
		.value = settings->nccl_hca,
		.is_in_use = settings->nccl_hca[0] || settings->nccl_gid_index[0] ||
			     settings->nccl_tc[0],
		.entries = settings->nccl_hca,
	};

	list.excludes = skip(&list.entries, '^');
	list.by_prefix = !skip(&list.entries, '=');
	return list;
}

static struct rp_device_list ucx_devices(const struct rp_job_settings *settings)
{
	struct rp_device_list list = {
		.variable = "UCX_NET_DEVICES",
		.value = settings->ucx_devices,
		.entries = settings->ucx_devices,
	};

	/* With its default, UCX passes over the ports that it cannot use. */
	list.is_in_use = list.value[0] && strcmp(list.value, "all") != 0;
	list.excludes = skip(&list.entries, '^');
	return list;
}

struct rp_device_list rp_job_devices(const struct rp_host *host, enum rp_library library)
{
	if (library == RP_NCCL)
		return nccl_devices(&host->process.settings);
	return ucx_devices(&host->process.settings);
}

bool rp_device_list_next(const char **at, struct rp_device_entry *entry)
{
	const char *start = *at + strspn(*at, ",");
	size_t name_bytes = strcspn(start, ":,");

	if (!*start)
		return false;
	*entry = (struct rp_device_entry){ 0 };
	snprintf(entry->name, sizeof(entry->name), "%.*s", (int)name_bytes, start);
	if (start[name_bytes] == ':')
		entry->port = rp_some(strtoull(start + name_bytes + 1, NULL, 10));
	*at = start + strcspn(start, ",");
	return true;
}

static bool is_named(const struct rp_device_entry *entry, const struct rp_host_port *port)
{
	return !strcmp(entry->name, port->device) &&
	       rp_or(entry->port, port->number) == port->number;
}

bool rp_device_entry_matches(const struct rp_device_list *list, const struct rp_device_entry *entry,
			     const struct rp_host_port *port)
{
	if (!list->by_prefix || !entry->name[0])
		return is_named(entry, port);
	return !strncmp(entry->name, port->device, strlen(entry->name)) &&
	       rp_or(entry->port, port->number) == port->number;
}

bool rp_device_list_selects(const struct rp_device_list *list, const struct rp_host_port *port)
{
	struct rp_device_entry entry;
	bool is_empty = true;

	for (const char *at = list->entries; rp_device_list_next(&at, &entry);) {
		if (rp_device_entry_matches(list, &entry, port))
			return !list->excludes;
		is_empty = false;
	}
	return is_empty != list->excludes;
}

bool rp_device_list_names(const struct rp_device_list *list, const struct rp_host_port *port)
{
	struct rp_device_entry entry;

	for (const char *at = list->entries; rp_device_list_next(&at, &entry);)
		if (is_named(&entry, port))
			return !list->excludes;
	return false;
}

bool rp_job_selects(const struct rp_host *host, const struct rp_host_port *port)
{
	for (int library = 0; library < RP_LIBRARY_COUNT; library++) {
		struct rp_device_list list = rp_job_devices(host, library);

		if (list.is_in_use && rp_device_list_selects(&list, port))
			return true;
	}
	return false;
}

struct rp_device_list rp_job_main_devices(const struct rp_host *host)
{
	struct rp_device_list nccl = rp_job_devices(host, RP_NCCL);

	if (nccl.is_in_use)
		return nccl;
	return rp_job_devices(host, RP_UCX);
}

bool rp_job_avoids_roce(const struct rp_host *host)
{
	struct rp_device_list list = rp_job_main_devices(host);
	bool selects_some = false;

	if (!list.is_in_use)
		return false;
	RP_EACH(port, host->ports) {
		if (!rp_host_port_active(port) || !rp_device_list_selects(&list, port))
			continue;
		if (port->fabric == RP_ROCE)
			return false;
		selects_some = true;
	}
	return selects_some;
}

struct rp_maybe rp_nccl_number(const char *text)
{
	char *end;
	long long number = strtoll(text, &end, 0);

	if (end == text || number < 0)
		return (struct rp_maybe){ 0 };
	return rp_some((uint64_t)number);
}

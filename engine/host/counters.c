#include "host/counters.h"

#include <bsd/string.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/phrase.h"
#include "host/ethtool.h"
#include "host/sysfs.h"

#define CACHE_US 11000 /* the kernel keeps hw_counters for 10 ms */

static void keep(void *counters, const char *netdev, const char *name, uint64_t value)
{
	rp_counters_add(counters, RP_ETHTOOL, netdev, name, value);
}

void rp_counters_read_netdev(struct rp_counters *counters, const char *netdev)
{
	char members[256], *rest = members, *member;

	if (!rp_sysfs_read(members, sizeof(members), "/sys/class/net/%s/bonding/slaves", netdev))
		strlcpy(members, netdev, sizeof(members));
	while ((member = strsep(&rest, " ")))
		rp_ethtool_statistics(member, keep, counters);
}

void rp_counters_read_rdma(struct rp_counters *counters, const struct rp_rdma_port *port)
{
	struct rp_phrase directory =
		rp_phrase(RP_RDMA_PORT "/hw_counters", port->device, port->number);
	struct rp_phrase owner = rp_phrase("%s", port->device);
	char name[64] = "";

	if (port->number > 1)
		owner = rp_phrase("%s/%u", port->device, port->number);
	if (!rp_sysfs_exists("%s", directory.s))
		directory = rp_phrase(RP_RDMA_DEVICES "/%s/hw_counters", port->device);
	while (port->device[0] && rp_sysfs_next(name, sizeof(name), "%s", directory.s)) {
		struct rp_maybe value = rp_sysfs_number("%s/%s", directory.s, name);

		if (value.set)
			rp_counters_add(counters, RP_HW_COUNTERS, owner.s, name, value.value);
	}
}

struct rp_counters rp_counters_read_fresh(const char *netdev, const struct rp_rdma_port *port)
{
	struct rp_counters counters = { 0 };

	usleep(CACHE_US);
	rp_counters_read_netdev(&counters, netdev);
	rp_counters_read_rdma(&counters, port);
	return counters;
}

static uint64_t port_counter(const struct rp_rdma_port *port, const char *name)
{
	return rp_sysfs_number(RP_RDMA_PORT "/counters/%s", port->device, port->number, name).value;
}

uint64_t rp_counters_traffic(const char *netdev, const struct rp_rdma_port *port)
{
	return rp_sysfs_number("/sys/class/net/%s/statistics/rx_packets", netdev).value +
	       rp_sysfs_number("/sys/class/net/%s/statistics/tx_packets", netdev).value +
	       port_counter(port, "port_rcv_packets") + port_counter(port, "port_xmit_packets");
}

/* The second column of each core's line. The backlog serves all interfaces. */
static uint64_t backlog_drops(void)
{
	FILE *file = fopen("/proc/net/softnet_stat", "re");
	uint64_t sum = 0;
	char line[256];

	if (!file)
		return 0;
	while (fgets(line, sizeof(line), file))
		sum += strtoull(line + strcspn(line, " "), NULL, 16);
	fclose(file);
	return sum;
}

uint64_t rp_counters_receive_overruns(const char *netdev)
{
	struct rp_counters counters = { 0 };
	uint64_t sum = backlog_drops();

	sum += rp_sysfs_number("/sys/class/net/%s/statistics/rx_missed_errors", netdev).value;
	sum += rp_sysfs_number("/sys/class/net/%s/statistics/rx_fifo_errors", netdev).value;
	rp_counters_read_netdev(&counters, netdev);
	sum += rp_counters_most(&counters, RP_COUNTED_RING_FULL);
	rp_list_free(&counters.list.any);
	return sum;
}

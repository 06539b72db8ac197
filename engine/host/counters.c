#include "host/counters.h"

#include <bsd/string.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/phrase.h"
#include "host/sysfs.h"

/* The kernel writes as many as it has by then, and that number moves with the channels. */
#define SPARE_COUNTERS 8192

static bool ask(int fd, const char *netdev, void *command)
{
	struct ifreq request = { .ifr_data = command };

	strlcpy(request.ifr_name, netdev, sizeof(request.ifr_name));
	return !ioctl(fd, SIOCETHTOOL, &request);
}

static void read_statistics(struct rp_counters *counters, int fd, const char *netdev, size_t count)
{
	size_t room = count + SPARE_COUNTERS;
	struct ethtool_gstrings *names = calloc(1, sizeof(*names) + room * ETH_GSTRING_LEN);
	struct ethtool_stats *values = calloc(1, sizeof(*values) + room * sizeof(uint64_t));
	char name[ETH_GSTRING_LEN + 1];

	if (names && values) {
		names->cmd = ETHTOOL_GSTRINGS;
		names->string_set = ETH_SS_STATS;
		values->cmd = ETHTOOL_GSTATS;
	}
	if (names && values && ask(fd, netdev, names) && ask(fd, netdev, values) &&
	    names->len == values->n_stats) {
		for (size_t i = 0; i < names->len; i++) {
			snprintf(name, sizeof(name), "%.*s", ETH_GSTRING_LEN,
				 (const char *)names->data + i * ETH_GSTRING_LEN);
			rp_counters_add(counters, RP_ETHTOOL, netdev, name, values->data[i]);
		}
	}
	free(values);
	free(names);
}

static void read_ethtool(struct rp_counters *counters, const char *netdev)
{
	struct ethtool_drvinfo info = { .cmd = ETHTOOL_GDRVINFO };
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return;
	if (ask(fd, netdev, &info) && info.n_stats)
		read_statistics(counters, fd, netdev, info.n_stats);
	close(fd);
}

void rp_counters_read_netdev(struct rp_counters *counters, const char *netdev)
{
	char members[256], *rest = members, *member;

	if (!rp_sysfs_read(members, sizeof(members), "/sys/class/net/%s/bonding/slaves", netdev))
		strlcpy(members, netdev, sizeof(members));
	while ((member = strsep(&rest, " ")))
		read_ethtool(counters, member);
}

void rp_counters_read_rdma(struct rp_counters *counters, const struct rp_rdma_port *port)
{
	struct rp_phrase directory =
		rp_phrase(RP_RDMA_PORT "/hw_counters", port->device, port->number);
	struct rp_phrase owner = port->number > 1 ? rp_phrase("%s/%u", port->device, port->number)
						  : rp_phrase("%s", port->device);
	char name[64] = "";

	if (!rp_sysfs_exists("%s", directory.s))
		directory = rp_phrase(RP_RDMA_DEVICES "/%s/hw_counters", port->device);
	while (port->device[0] && rp_sysfs_next(name, sizeof(name), "%s", directory.s)) {
		struct rp_maybe value = rp_sysfs_number("%s/%s", directory.s, name);

		if (value.set)
			rp_counters_add(counters, RP_HW_COUNTERS, owner.s, name, value.value);
	}
}

uint64_t rp_counters_traffic(const char *netdev, const struct rp_rdma_port *port)
{
	return rp_sysfs_number("/sys/class/net/%s/statistics/rx_packets", netdev).value +
	       rp_sysfs_number("/sys/class/net/%s/statistics/tx_packets", netdev).value +
	       rp_sysfs_number(RP_RDMA_PORT "/counters/port_rcv_packets", port->device,
			       port->number)
		       .value +
	       rp_sysfs_number(RP_RDMA_PORT "/counters/port_xmit_packets", port->device,
			       port->number)
		       .value;
}

#include "card.h"

#include <arpa/inet.h>
#include <bsd/string.h>
#include <fcntl.h>
#include <linux/ethtool.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <linux/net_tstamp.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "wire/bytes.h"

#define MACS_BYTES 12

static const char *setting(const char *name)
{
	const char *value = getenv(name);

	return value ? value : "";
}

void card_log(const char *format, ...)
{
	int fd = open(setting("CARD_LOG"), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
	char line[512];
	va_list args;

	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	if (fd < 0)
		abort();
	dprintf(fd, "%s\n", line);
	close(fd);
}

bool card_has_quirk(const char *word)
{
	return strstr(setting("CARD_QUIRKS"), word);
}

int card_open_wire(void)
{
	struct sockaddr_ll name = { AF_PACKET, htons(ETH_P_ALL),
				    .sll_ifindex = (int)if_nametoindex(setting("CARD_WIRE")) };
	int fd = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0), room = 64 << 20, on = 1;
	int report_times = SOF_TIMESTAMPING_SOFTWARE | SOF_TIMESTAMPING_RX_SOFTWARE;

	if (fd < 0 || !name.sll_ifindex || bind(fd, (struct sockaddr *)&name, sizeof(name)))
		abort();
	setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &room, sizeof(room));
	setsockopt(fd, SOL_PACKET, PACKET_AUXDATA, &on, sizeof(on));
	setsockopt(fd, SOL_SOCKET, SO_TIMESTAMPING, &report_times, sizeof(report_times));
	return fd;
}

uint32_t card_receive(int fd, uint8_t *frame, uint32_t room, struct card_arrival *arrival)
{
	_Alignas(struct cmsghdr) char control[256];
	struct iovec buffer = { frame, room - RP_VLAN_BYTES };
	struct sockaddr_ll from = { 0 };
	struct msghdr message = { &from, sizeof(from), &buffer, 1, control, sizeof(control), 0 };
	ssize_t bytes = recvmsg(fd, &message, MSG_DONTWAIT);
	struct tpacket_auxdata about = { 0 };
	struct timespec time = { 0 };

	if (bytes < RP_ETH_BYTES)
		return 0;
	for (struct cmsghdr *item = CMSG_FIRSTHDR(&message); item;
	     item = CMSG_NXTHDR(&message, item)) {
		if (item->cmsg_level == SOL_PACKET)
			memcpy(&about, CMSG_DATA(item), sizeof(about));
		else
			memcpy(&time, CMSG_DATA(item), sizeof(time));
	}
	arrival->outgoing = from.sll_pkttype == PACKET_OUTGOING;
	arrival->ns = (uint64_t)time.tv_sec * RP_SECOND + (uint64_t)time.tv_nsec;
	if (!(about.tp_status & TP_STATUS_VLAN_VALID))
		return (uint32_t)bytes;
	memmove(frame + MACS_BYTES + RP_VLAN_BYTES, frame + MACS_BYTES, (size_t)bytes - MACS_BYTES);
	rp_store_be(frame + MACS_BYTES, RP_VLAN_BYTES,
		    (uint32_t)RP_TYPE_VLAN << 16 | about.tp_vlan_tci);
	return (uint32_t)bytes + RP_VLAN_BYTES;
}

bool card_counter(unsigned int index, uint64_t readings, char *name, size_t size, uint64_t *value)
{
	const char *at = setting("CARD_RISING"), *equals;

	for (; index && strchr(at, ' '); index--)
		at = strchr(at, ' ') + 1;
	equals = strchr(at, '=');
	if (index || !equals)
		return false;
	snprintf(name, size, "%.*s", (int)(equals - at), at);
	*value = readings * strtoull(equals + 1, NULL, 10);
	return true;
}

static int answer_ethtool(void *command)
{
	static uint64_t readings;
	struct ethtool_drvinfo *info = command;
	struct ethtool_gstrings *names = command;
	struct ethtool_stats *values = command;
	char name[ETH_GSTRING_LEN];
	unsigned int count = 0;
	uint64_t value;

	readings += info->cmd == ETHTOOL_GSTATS;
	for (; card_counter(count, readings, name, sizeof(name), &value); count++) {
		if (info->cmd == ETHTOOL_GSTRINGS)
			strlcpy((char *)names->data + count * sizeof(name), name, sizeof(name));
		else if (info->cmd == ETHTOOL_GSTATS)
			values->data[count] = value;
	}
	if (info->cmd == ETHTOOL_GDRVINFO)
		info->n_stats = count;
	else if (info->cmd == ETHTOOL_GSTRINGS)
		names->len = count;
	else if (info->cmd == ETHTOOL_GSTATS)
		values->n_stats = count;
	return 0;
}

static bool asks_for_counters(const void *command)
{
	uint32_t code = *(const uint32_t *)command;

	return code == ETHTOOL_GDRVINFO || code == ETHTOOL_GSTRINGS || code == ETHTOOL_GSTATS;
}

int ioctl(int fd, unsigned long request, ...)
{
	struct ifreq *argument;
	va_list args;

	va_start(args, request);
	argument = va_arg(args, void *);
	va_end(args);
	if (request == SIOCETHTOOL && setting("CARD_RISING")[0] &&
	    asks_for_counters(argument->ifr_data))
		return answer_ethtool(argument->ifr_data);
	return (int)syscall(SYS_ioctl, fd, request, argument);
}

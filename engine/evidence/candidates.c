#include "evidence/candidates.h"

#include <bsd/string.h>

#include "wire/path.h"

/* What makes one address better than another. Each outweighs all those before it together. */
enum address_quality {
	IS_USABLE = 1 << 0,
	HAS_PREFERRED_FAMILY = 1 << 1,
	IS_ON_NAMED_NETDEV = 1 << 2,
};

static unsigned int address_score(const struct rp_candidates *candidates, const struct rp_gid *ip)
{
	if (!rp_gid_is_configured(ip))
		return 0;
	if (rp_gid_is_ipv4(ip) == candidates->prefers_ipv6)
		return IS_USABLE;
	return IS_USABLE | HAS_PREFERRED_FAMILY;
}

static unsigned int gid_score(const struct rp_candidates *candidates, const struct rp_end *end,
			      const struct rp_host_gid *entry)
{
	unsigned int score = address_score(candidates, &entry->gid);

	if (!score || !entry->netdev[0] || entry->version != 2)
		return 0;
	if (candidates->gid_index.set && entry->index != candidates->gid_index.value)
		return 0;
	if (end->named && !strcmp(entry->netdev, end->named->name))
		score |= IS_ON_NAMED_NETDEV;
	return score;
}

/* Without a usable GID, the end keeps doctor's choice, so that doctor can say what it lacks. */
static struct rp_candidate on_port(const struct rp_candidates *candidates, const struct rp_end *end)
{
	struct rp_candidate candidate = { .end = *end };
	const char *netdev = end->port->netdev;
	unsigned int best = 0;

	RP_EACH(entry, end->port->gids) {
		unsigned int score = gid_score(candidates, end, entry);

		if (score <= best)
			continue;
		best = score;
		candidate.end.gid = entry;
		candidate.address = entry->gid;
		netdev = entry->netdev;
	}
	candidate.netdev = rp_host_netdev(candidates->host, netdev);
	return candidate;
}

static struct rp_candidate on_netdev(const struct rp_candidates *candidates,
				     const struct rp_host_netdev *netdev)
{
	struct rp_candidate candidate = { .end.host = candidates->host, .netdev = netdev };
	unsigned int best = 0;

	RP_EACH(address, netdev->addresses) {
		unsigned int score = address_score(candidates, &address->ip);

		if (score <= best)
			continue;
		best = score;
		candidate.address = address->ip;
	}
	return candidate;
}

static int add(struct rp_candidates *candidates, const struct rp_candidate *candidate)
{
	struct rp_candidate *added;

	RP_EACH(known, candidates->list)
		if (known->end.port == candidate->end.port && known->netdev == candidate->netdev)
			return 0;
	added = rp_list_add(&candidates->list);
	if (!added)
		return -ENOMEM;
	*added = *candidate;
	return 0;
}

static bool is_one_of(const char *kind, const char *const *kinds)
{
	for (; *kinds; kinds++)
		if (!strcmp(kind, *kinds))
			return true;
	return false;
}

/* A bridge for containers or guests has only their veths and taps. */
static bool has_uplink(const struct rp_host *host, const struct rp_host_netdev *bridge)
{
	static const char *const uplinks[] = { "", "bond", "team", "vlan", NULL };

	RP_EACH(member, host->netdevs)
		if (!strcmp(member->master, bridge->name) && is_one_of(member->kind, uplinks))
			return true;
	return false;
}

static bool leads_to_a_cable(const struct rp_host *host, const struct rp_host_netdev *netdev)
{
	static const char *const kinds[] = { "",       "bond", "team",	 "vlan", "macvlan",
					     "ipvlan", "veth", "netkit", NULL };

	if (!strcmp(netdev->name, "lo"))
		return false;
	if (!strcmp(netdev->kind, "bridge"))
		return has_uplink(host, netdev);
	return is_one_of(netdev->kind, kinds);
}

static int add_plain_interfaces(struct rp_candidates *candidates)
{
	RP_EACH(netdev, candidates->host->netdevs) {
		struct rp_candidate candidate = on_netdev(candidates, netdev);

		if (rp_gid_is_zero(&candidate.address) ||
		    !leads_to_a_cable(candidates->host, netdev))
			continue;
		if (add(candidates, &candidate))
			return -ENOMEM;
	}
	return 0;
}

static int add_rails(struct rp_candidates *candidates)
{
	RP_EACH(port, candidates->host->ports) {
		struct rp_end end = rp_end_on(candidates->host, port);
		struct rp_candidate candidate;
		struct rp_error unused;

		end.question.gid_index = candidates->gid_index;
		if (!rp_port_could_be_rail(candidates->host, port) || rp_end_choose(&end, &unused))
			continue;
		candidate = on_port(candidates, &end);
		if (add(candidates, &candidate))
			return -ENOMEM;
	}
	return 0;
}

bool rp_host_has_roce(const struct rp_host *host)
{
	RP_EACH(port, host->ports) {
		if (port->fabric != RP_ROCE || rp_port_is_elsewhere(port))
			continue;
		if (port->gid_slots || port->netdev[0])
			return true;
	}
	return false;
}

int rp_candidates_add_all(struct rp_candidates *candidates)
{
	if (rp_host_has_roce(candidates->host))
		return add_rails(candidates);
	return add_plain_interfaces(candidates);
}

/* "mlx4_0:2" is a port, as in NCCL_IB_HCA. A PCI address has colons too. */
static void ask_for(const struct rp_host *host, const char *name, struct rp_question *question)
{
	strlcpy(question->device, name, sizeof(question->device));
	RP_EACH(port, host->ports) {
		if (strcmp(name, rp_phrase("%s:%u", port->device, port->number).s) != 0)
			continue;
		strlcpy(question->device, port->device, sizeof(question->device));
		question->port = rp_some(port->number);
	}
}

int rp_candidates_add_named(struct rp_candidates *candidates, const char *name)
{
	struct rp_end end = { .host = candidates->host,
			      .question.gid_index = candidates->gid_index,
			      .is_rail = true };
	struct rp_candidate candidate;
	struct rp_error unused;

	if (!name[0] || strlen(name) >= sizeof(end.question.device))
		return -ENODEV;
	ask_for(candidates->host, name, &end.question);
	if (rp_end_choose(&end, &unused))
		return -ENODEV;
	if (end.port)
		candidate = on_port(candidates, &end);
	else if (end.named)
		candidate = on_netdev(candidates, end.named);
	else
		return -ENODEV;
	candidate.is_named = true;
	return add(candidates, &candidate);
}

bool rp_candidate_is_in_service(const struct rp_candidate *candidate)
{
	if (candidate->end.port)
		return rp_port_is_working(candidate->end.port);
	return candidate->netdev->carrier && !rp_gid_is_zero(&candidate->address);
}

const struct rp_host_netdev *rp_candidate_arp_rival(const struct rp_candidate *candidate)
{
	const struct rp_host *host = candidate->end.host;

	if (!rp_gid_is_ipv4(&candidate->address))
		return NULL;
	RP_EACH(other, host->netdevs) {
		bool in_same_vrf = !strcmp(other->master, candidate->netdev->master);

		if (other == candidate->netdev || !other->carrier || !other->answers_any_arp)
			continue;
		if (!in_same_vrf || !leads_to_a_cable(host, other))
			continue;
		RP_EACH(address, other->addresses)
			if (rp_subnet_holds(address, &candidate->address))
				return other;
	}
	return NULL;
}

static void describe_port(const struct rp_end *end, struct rp_nic *nic)
{
	const struct rp_host_port *port = end->port;

	strlcpy(nic->device, port->device, sizeof(nic->device));
	strlcpy(nic->driver, port->driver, sizeof(nic->driver));
	strlcpy(nic->firmware, port->firmware, sizeof(nic->firmware));
	nic->port = port->number;
	if (!rp_gid_is_zero(&nic->address))
		nic->gid_index = rp_some(end->gid->index);
	/* A VLAN may have a smaller MTU than its port. */
	if (port->active_mtu)
		nic->roce_mtu = rp_min(nic->roce_mtu, port->active_mtu);
	if (port->access != RP_ACCESS_OK)
		nic->is_usable = false;
}

struct rp_nic rp_candidate_nic(const struct rp_candidate *candidate)
{
	const struct rp_end *end = &candidate->end;
	const struct rp_host_netdev *hardware = candidate->netdev;
	struct rp_path path = { .sgid = candidate->address, .dgid = candidate->address };
	struct rp_nic nic = { .address = candidate->address, .mtu = candidate->netdev->mtu };

	if (end->port)
		hardware = rp_host_nic(end->host, end->port);
	strlcpy(nic.netdev, candidate->netdev->name, sizeof(nic.netdev));
	strlcpy(nic.driver, hardware->driver, sizeof(nic.driver));
	nic.pfc = hardware->pfc;
	nic.trust = hardware->trust;
	nic.roce_mtu = rp_path_pmtu_within(&path, nic.mtu);
	nic.is_usable = rp_candidate_is_in_service(candidate) && !rp_gid_is_zero(&nic.address) &&
			nic.roce_mtu;
	if (end->port)
		describe_port(end, &nic);
	return nic;
}

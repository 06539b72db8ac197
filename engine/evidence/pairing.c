#include "evidence/pairing.h"

#include "evidence/likeness.h"
#include "evidence/routing.h"

struct side {
	const struct rp_host *host;
	const struct rp_host_port *port;
	size_t place, count; /* among the ports of its set */
	bool stands_apart;
};

static bool is_in_subnet(const struct side *side, const struct rp_gid *ip)
{
	RP_EACH(netdev, side->host->netdevs) {
		if (!rp_port_carries(side->port, netdev))
			continue;
		RP_EACH(address, netdev->addresses)
			if (rp_gid_is_configured(&address->ip) && rp_subnet_holds(address, ip))
				return true;
	}
	return false;
}

/* A port that is down may have lost its GIDs, so the interfaces' addresses count. */
static bool has_address_in_subnet(const struct side *side, const struct side *other)
{
	RP_EACH(netdev, side->host->netdevs) {
		if (!rp_port_carries(side->port, netdev))
			continue;
		RP_EACH(address, netdev->addresses)
			if (is_in_subnet(other, &address->ip))
				return true;
	}
	return false;
}

static bool share_subnet(const struct side *a, const struct side *b)
{
	return has_address_in_subnet(a, b) || has_address_in_subnet(b, a);
}

/* The longest prefix by which @from reaches an address of @to. */
static struct rp_maybe route_prefix(const struct side *from, const struct side *to)
{
	struct rp_maybe longest = { 0 };

	RP_EACH(entry, to->port->gids) {
		const struct rp_host_route *route;

		if (!entry->netdev[0] || !rp_gid_is_configured(&entry->gid))
			continue;
		route = rp_route_through(from->host, &entry->gid, from->port);
		if (route)
			longest = rp_some(rp_max(longest.value, route->to.prefix));
	}
	return longest;
}

static bool have_routes(const struct side *a, const struct side *b)
{
	return route_prefix(a, b).set && route_prefix(b, a).set;
}

/* A default route leads to every rail, and to storage too, so it shows nothing. */
static bool have_own_routes(const struct side *a, const struct side *b)
{
	return route_prefix(a, b).value && route_prefix(b, a).value;
}

static bool have_same_netdev(const struct side *a, const struct side *b)
{
	return a->port->netdev[0] && !strcmp(a->port->netdev, b->port->netdev);
}

static bool have_same_device(const struct side *a, const struct side *b)
{
	return !strcmp(a->port->device, b->port->device) && a->port->number == b->port->number;
}

static bool have_same_names(const struct side *a, const struct side *b)
{
	return have_same_netdev(a, b) && have_same_device(a, b);
}

static bool have_same_place(const struct side *a, const struct side *b)
{
	return a->count == b->count && a->place == b->place;
}

static bool always(const struct side *a, const struct side *b)
{
	(void)a;
	(void)b;
	return true;
}

static bool is_spare(const struct side *side)
{
	return !rp_host_port_active(side->port) && !rp_port_has_address(side->port);
}

static bool one_lacks_address(const struct side *a, const struct side *b)
{
	if (is_spare(a) || is_spare(b))
		return false;
	return rp_port_has_address(a->port) != rp_port_has_address(b->port);
}

static bool have_addresses(const struct side *a, const struct side *b)
{
	return rp_port_has_address(a->port) && rp_port_has_address(b->port);
}

/* Two front-end NICs have the same names on every host, and need not reach each other. */
static bool should_reach(const struct side *a, const struct side *b)
{
	return !have_addresses(a, b) || !a->stands_apart || !b->stands_apart;
}

/* From the best evidence to the weakest. A pass pairs the free ports that meet both its tests. */
static const struct pass {
	bool (*look_alike)(const struct side *a, const struct side *b);
	bool (*belong_together)(const struct side *a, const struct side *b);
} passes[] = {
	{ have_same_netdev, share_subnet },
	{ have_same_device, share_subnet },
	{ always, share_subnet },
	{ have_same_netdev, have_own_routes },
	{ have_same_device, have_own_routes },
	{ always, have_own_routes },
	{ have_same_netdev, have_routes },
	{ have_same_device, have_routes },
};

static const struct pass by_name[] = {
	{ have_same_names, should_reach },
	{ have_same_netdev, one_lacks_address },
};

/* For hosts that name their ports in different ways. */
static const struct pass by_place[] = {
	{ have_same_place, have_routes },
	{ have_same_place, one_lacks_address },
};

static struct side side_of(const struct rp_port_set *set, const struct rp_port_choice *choice)
{
	return (struct side){ set->host, choice->port, (size_t)(choice - set->list.at),
			      set->list.count, choice->stands_apart };
}

static void run_pass(const struct pass *pass, struct rp_port_set *ours, struct rp_port_set *theirs)
{
	RP_EACH(one, ours->list) {
		struct side a = side_of(ours, one);

		RP_EACH(other, theirs->list) {
			struct side b = side_of(theirs, other);

			if (one->partner || other->partner)
				continue;
			if (!pass->look_alike(&a, &b) || !pass->belong_together(&a, &b))
				continue;
			one->partner = other->port;
			other->partner = one->port;
		}
	}
}

static bool names_have_paired(const struct rp_port_set *ours)
{
	RP_EACH(one, ours->list)
		if (one->partner && !strcmp(one->port->device, one->partner->device))
			return true;
	return false;
}

static bool netdevs_have_paired(const struct rp_port_set *ours)
{
	RP_EACH(one, ours->list)
		if (one->partner && !strcmp(one->port->netdev, one->partner->netdev))
			return true;
	return false;
}

void rp_pair_ports(struct rp_port_set *ours, struct rp_port_set *theirs)
{
	const struct pass *pass;

	RP_FOR_EACH(pass, passes)
		run_pass(pass, ours, theirs);
	rp_mark_ports_apart(ours);
	rp_mark_ports_apart(theirs);
	RP_FOR_EACH(pass, by_name)
		run_pass(pass, ours, theirs);
	/* Where the rails have equal interface names, two different names are two different uses.
	 */
	if (!netdevs_have_paired(ours))
		run_pass(&(struct pass){ have_same_device, one_lacks_address }, ours, theirs);
	if (!names_have_paired(ours)) {
		RP_FOR_EACH(pass, by_place)
			run_pass(pass, ours, theirs);
	}
	/* Two jobs will join the ports that they have chosen, whether or not those fit. */
	if (ours->is_jobs_choice && theirs->is_jobs_choice)
		run_pass(&(struct pass){ always, have_addresses }, ours, theirs);
}

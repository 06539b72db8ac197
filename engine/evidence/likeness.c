#include "evidence/likeness.h"

#include "evidence/end.h"

#define DIGITS "0123456789"

/* The rails of a site are usually cut from one block of this size. */
#define IPV4_BLOCK_PREFIX 16
#define IPV6_BLOCK_PREFIX 48

static bool differ_only_in_numbers(const char *a, const char *b)
{
	for (;; a++, b++) {
		a += strspn(a, DIGITS);
		b += strspn(b, DIGITS);
		if (!*a || *a != *b)
			return *a == *b;
	}
}

static bool are_in_one_block(const struct rp_host *host, const struct rp_host_port *a,
			     const struct rp_host_port *b)
{
	const struct rp_host_gid *first = rp_host_best_gid(host, a, NULL);
	const struct rp_host_gid *second = rp_host_best_gid(host, b, NULL);
	struct rp_host_address block = { .prefix = IPV6_BLOCK_PREFIX };

	if (!first || !second)
		return false;
	block.ip = first->gid;
	if (rp_gid_is_ipv4(&block.ip))
		block.prefix = IPV4_BLOCK_PREFIX;
	return rp_subnet_holds(&block, &second->gid);
}

static uint64_t pfc_of(const struct rp_host *host, const struct rp_host_port *port)
{
	return rp_host_nic(host, port)->pfc.value;
}

static bool are_alike(const struct rp_host *host, const struct rp_host_port *a,
		      const struct rp_host_port *b)
{
	if (a->active_mtu != b->active_mtu || pfc_of(host, a) != pfc_of(host, b))
		return false;
	return differ_only_in_numbers(a->netdev, b->netdev) || are_in_one_block(host, a, b);
}

static bool is_better_set_up(const struct rp_host *host, const struct rp_host_port *port,
			     const struct rp_host_port *than)
{
	return port->active_mtu > than->active_mtu || (pfc_of(host, port) && !pfc_of(host, than));
}

/* The ports that have found partners may be the front-end ones, while every rail is broken. */
static bool stands_apart(const struct rp_port_set *set, const struct rp_host_port *port)
{
	size_t paired = 0, of_its_kind = 0, set_up_worse = 0;

	RP_EACH(other, set->list) {
		bool is_alike = other->port == port || are_alike(set->host, port, other->port);

		if (other->partner && is_alike)
			return false;
		if (other->partner)
			paired++;
		if (other->partner && is_better_set_up(set->host, port, other->port))
			set_up_worse++;
		if (is_alike)
			of_its_kind++;
	}
	return of_its_kind <= paired && set_up_worse < paired;
}

void rp_mark_ports_apart(struct rp_port_set *set)
{
	RP_EACH(one, set->list)
		one->stands_apart = stands_apart(set, one->port);
}

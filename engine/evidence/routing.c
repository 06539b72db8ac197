#include "evidence/routing.h"

#include <bsd/string.h>

struct search {
	const struct rp_host *host;
	struct rp_route_key key;
	const struct rp_host_netdev *vrf;
	const char *required;  /* netdev, or NULL for any */
	const char *preferred; /* netdev among equal next hops, or NULL */
};

static bool takes(const struct rp_host_route *route, const char *netdev)
{
	return netdev && !strcmp(route->netdev, netdev);
}

static const struct rp_host_route *if_it_leads_out(const struct rp_host_route *route)
{
	if (!route || !route->netdev[0] || route->type != RP_ROUTE_UNICAST)
		return NULL;
	return route;
}

static bool is_better(const struct rp_host_route *route, const struct rp_host_route *best)
{
	if (!best)
		return true;
	if (route->to.prefix != best->to.prefix)
		return route->to.prefix > best->to.prefix;
	if (route->from.prefix != best->from.prefix)
		return route->from.prefix > best->from.prefix;
	return route->metric < best->metric;
}

/* Of two equal IPv4 routes the first wins, unless they are next hops of one route. */
static bool wins_tie(const struct search *search, const struct rp_host_route *route,
		     const struct rp_host_route *best)
{
	bool may_choose = !rp_gid_is_ipv4(&route->to.ip) || (route->multipath && best->multipath);

	return may_choose && !is_better(best, route) && takes(route, search->preferred) &&
	       !takes(best, search->preferred);
}

static bool selects(const struct rp_host_address *subnet, const struct rp_gid *ip)
{
	return !subnet->prefix || rp_subnet_holds(subnet, ip);
}

/* Once IPv6 has a route for some sources only, the plain routes to that prefix serve nobody. */
static bool serves_source(const struct search *search, const struct rp_host_route *route)
{
	if (route->from.prefix || rp_gid_is_ipv4(&route->to.ip) || !route->to.prefix)
		return selects(&route->from, &search->key.from);
	RP_EACH(other, search->host->routes)
		if (other->from.prefix && other->table == route->table &&
		    other->to.prefix == route->to.prefix &&
		    rp_gid_equal(&other->to.ip, &route->to.ip))
			return false;
	return true;
}

static const struct rp_host_route *search_table(const struct search *search, uint64_t table)
{
	const struct rp_host_route *best = NULL;

	RP_EACH(route, search->host->routes) {
		if (route->table != table || !rp_subnet_holds(&route->to, &search->key.to))
			continue;
		if (!serves_source(search, route))
			continue;
		if (search->required && route->type == RP_ROUTE_UNICAST &&
		    !takes(route, search->required))
			continue;
		if (is_better(route, best) || wins_tie(search, route, best))
			best = route;
	}
	return best;
}

static bool selects_netdev(const struct search *search, const struct rp_host_rule *rule)
{
	/* What this host sends counts as having come in on lo. */
	if (rule->in_netdev[0] && strcmp(rule->in_netdev, "lo") != 0)
		return false;
	if (!rule->out_netdev[0] || !strcmp(rule->out_netdev, search->key.netdev))
		return true;
	return search->vrf && !strcmp(rule->out_netdev, search->vrf->name);
}

static bool rule_matches(const struct search *search, const struct rp_host_rule *rule)
{
	bool matches = !rule->other_traffic && selects(&rule->from, &search->key.from) &&
		       selects(&rule->to, &search->key.to) && selects_netdev(search, rule);

	if (rule->ipv6 == rp_gid_is_ipv4(&search->key.to))
		return false;
	return matches != rule->inverted;
}

static bool is_suppressed(const struct search *search, const struct rp_host_rule *rule,
			  const struct rp_host_route *route)
{
	uint32_t group = rp_host_netdev(search->host, route->netdev)->group;

	if (rule->suppress_prefix.set && route->to.prefix <= rule->suppress_prefix.value)
		return true;
	return rule->suppress_group.set && rule->suppress_group.value == group;
}

/* NULL if the lookup goes on with the next rule. */
static const struct rp_host_route *apply_rule(const struct search *search,
					      const struct rp_host_rule *rule)
{
	const struct rp_host_route *route = NULL;

	if (rule->action == RP_ACTION_LOOKUP)
		route = search_table(search, rule->target);
	else if (rule->action == RP_ACTION_LOOKUP_VRF && search->vrf)
		route = search_table(search, search->vrf->vrf_table.value);
	if (!route || route->type == RP_ROUTE_THROW)
		return NULL;
	if (route->type == RP_ROUTE_UNICAST && is_suppressed(search, rule, route))
		return NULL;
	return route;
}

static bool has_priority(const struct rp_host *host, const struct rp_host_rule *jump)
{
	RP_EACH(rule, host->rules)
		if (rule->ipv6 == jump->ipv6 && rule->priority == jump->target)
			return true;
	return false;
}

static const struct rp_host_route *walk_rules(const struct search *search)
{
	uint32_t first_priority = 0;

	RP_EACH(rule, search->host->rules) {
		const struct rp_host_route *route;

		if (rule->priority < first_priority || !rule_matches(search, rule))
			continue;
		if (rule->action == RP_ACTION_REJECT)
			return NULL;
		if (rule->action == RP_ACTION_GOTO && has_priority(search->host, rule))
			first_priority = rule->target;
		route = apply_rule(search, rule);
		if (route)
			return if_it_leads_out(route);
	}
	return NULL;
}

static bool knows_rules(const struct rp_host *host, const struct rp_gid *to)
{
	RP_EACH(rule, host->rules)
		if (rule->ipv6 != rp_gid_is_ipv4(to))
			return true;
	return false;
}

static const struct rp_host_route *work_out(const struct search *search)
{
	if (knows_rules(search->host, &search->key.to))
		return walk_rules(search);
	return if_it_leads_out(search_table(search, RP_MAIN_TABLE));
}

static const struct rp_host_route *kernels_answer(const struct search *search)
{
	const struct rp_route_key *key = &search->key;

	RP_EACH(lookup, search->host->lookups)
		if (rp_gid_equal(&lookup->key.to, &key->to) &&
		    rp_gid_equal(&lookup->key.from, &key->from) &&
		    !strcmp(lookup->key.netdev, key->netdev))
			return &lookup->route;
	return NULL;
}

const struct rp_host_route *rp_route_unbound(const struct rp_host *host, const struct rp_gid *to)
{
	const struct search search = { .host = host, .key.to = *to };
	const struct rp_host_route *answer = search_table(&search, 0);

	if (answer)
		return if_it_leads_out(answer);
	return work_out(&search);
}

static const struct rp_host_route *best_on_netdev(const struct rp_host *host,
						  const struct rp_gid *to, const char *netdev)
{
	const struct rp_host_route *best = NULL;

	RP_EACH(route, host->routes)
		if (takes(route, netdev) && rp_subnet_holds(&route->to, to) &&
		    is_better(route, best))
			best = route;
	return if_it_leads_out(best);
}

/*
 * Once IPv6 has a source address, it only prefers the interface. A better route on another one
 * then supplies the MAC, which is right only if the next hop is the same.
 */
static bool is_overruled(struct search search, const struct rp_host_route *route)
{
	const struct rp_host_route *taken;

	if (rp_gid_is_ipv4(&search.key.to) || rp_gid_is_zero(&search.key.from))
		return false;
	search.preferred = search.required;
	search.required = NULL;
	taken = work_out(&search);
	return !taken || !rp_gid_equal(&taken->gateway, &route->gateway);
}

const struct rp_host_route *rp_route_from(const struct rp_host *host, const struct rp_gid *to,
					  const struct rp_gid *from, const char *netdev)
{
	struct search search = { .host = host,
				 .key = { .to = *to, .from = *from },
				 .vrf = rp_host_vrf(host, netdev),
				 .required = netdev };
	const struct rp_host_route *route;

	/* Without the rules, any table may be the one that they select. */
	if (!knows_rules(host, to) || rp_host_owner(host, to))
		return best_on_netdev(host, to, netdev);
	strlcpy(search.key.netdev, netdev, sizeof(search.key.netdev));
	route = kernels_answer(&search);
	if (route && (!route->netdev[0] || takes(route, netdev)))
		return if_it_leads_out(route);
	route = work_out(&search);
	if (route && is_overruled(search, route))
		return NULL;
	return route;
}

static const struct rp_host_route *best_from_netdev(const struct rp_host *host,
						    const struct rp_gid *to,
						    const struct rp_host_netdev *netdev)
{
	const struct rp_host_route *best = NULL;
	bool has_source = false;

	RP_EACH(address, netdev->addresses) {
		const struct rp_host_route *route;

		if (rp_gid_is_ipv4(&address->ip) != rp_gid_is_ipv4(to) ||
		    rp_gid_is_link_local(&address->ip))
			continue;
		has_source = true;
		route = rp_route_from(host, to, &address->ip, netdev->name);
		if (route && is_better(route, best))
			best = route;
	}
	if (!has_source)
		return rp_route_from(host, to, &(struct rp_gid){ 0 }, netdev->name);
	return best;
}

const struct rp_host_route *rp_route_through(const struct rp_host *host, const struct rp_gid *to,
					     const struct rp_host_port *port)
{
	const struct rp_host_route *unbound = rp_route_unbound(host, to);
	const struct rp_host_route *best = NULL;

	RP_EACH(netdev, host->netdevs) {
		const struct rp_host_route *route;

		if (!rp_port_carries(port, netdev))
			continue;
		route = best_from_netdev(host, to, netdev);
		if (route && unbound && takes(unbound, netdev->name))
			return route;
		if (route && is_better(route, best))
			best = route;
	}
	return best;
}

const struct rp_host_route *rp_route_in_any_table(const struct rp_host *host,
						  const struct rp_gid *to,
						  const struct rp_host_port *port)
{
	const struct rp_host_route *best = NULL;

	RP_EACH(route, host->routes)
		if (route->table && rp_subnet_holds(&route->to, to) && is_better(route, best) &&
		    rp_port_carries(port, rp_host_netdev(host, route->netdev)))
			best = route;
	return if_it_leads_out(best);
}

const struct rp_host_route *rp_route_back(const struct rp_host *host, const struct rp_gid *sender,
					  const struct rp_gid *ours, const char *netdev)
{
	const struct search search = { .host = host,
				       .key = { .to = *sender, .from = *ours },
				       .vrf = rp_host_vrf(host, netdev),
				       .preferred = netdev };
	const struct rp_host_route *route = work_out(&search);
	const struct rp_host_route *answer = kernels_answer(&search);

	/* The kernel's answer names one next hop, and the filter accepts any of them. */
	if (!answer || search.vrf || (route && route->multipath))
		return route;
	return if_it_leads_out(answer);
}

/* The peers of ping, fabric and monitor, from the operands and from a hosts file. */
#include "cli/option_spec.h"
#include "host/netdev.h"

static const char *file_name(const struct options *opt)
{
	return strcmp(opt->ping.hosts_file, "-") == 0 ? "stdin" : opt->ping.hosts_file;
}

static int read_file(const struct options *opt, struct rp_host_list *list, struct rp_error *err)
{
	const char *path = opt->ping.hosts_file;
	FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
	int result;

	if (!file)
		return rp_fail(err, EIO, "%.200s cannot be read: %s. Check the path.", path,
			       strerror(errno));
	result = rp_host_list_read(list, file, file_name(opt), err);
	if (file != stdin)
		fclose(file);
	if (!result && !list->names.count)
		return rp_fail(err, EINVAL,
			       "%.200s names no host. Write one name or address on each line.",
			       file_name(opt));
	return result;
}

static int collect_names(const struct options *opt, struct rp_host_list *list, struct rp_error *err)
{
	for (unsigned int i = 0; i < opt->operand_count; i++)
		if (rp_host_list_add(list, opt->operands[i], 0, err))
			return -EINVAL;
	if (opt->ping.hosts_file)
		return read_file(opt, list, err);
	return 0;
}

static struct rp_phrase place_of(const struct options *opt, const struct rp_host_name *name)
{
	if (!name->line)
		return rp_phrase("PEER '%.80s'", name->text);
	return rp_phrase("%.120s:%u: '%.80s'", file_name(opt), name->line, name->text);
}

static bool has_peer(const struct ping_options *ping, const struct rp_gid *gid)
{
	RP_EACH(peer, ping->peers)
		if (rp_gid_equal(peer, gid))
			return true;
	return false;
}

/* The hosts file of a cluster names this host too. */
static bool is_own_address(const struct options *opt, const struct rp_gid *gid)
{
	struct rp_route route;

	if (opt->port.vdev || opt->port.loopback)
		return false;
	if (rp_gid_is_link_local(gid))
		return rp_host_address_owner(gid) != 0;
	return rp_route_get(gid, 0, &route) == 0 && route.local;
}

static int append_peer(struct ping_options *ping, const struct rp_gid *gid, struct rp_error *err)
{
	struct rp_gid *added = rp_list_add(&ping->peers);

	if (!added)
		return rp_fail(err, ENOMEM, "There is no memory for the list of peers. Free some.");
	*added = *gid;
	return 0;
}

static int add_peer(struct options *opt, const struct rp_host_name *name, bool is_only,
		    struct rp_error *err)
{
	struct ping_options *ping = &opt->ping;
	struct rp_host_name *kept;
	struct rp_error why;
	struct rp_gid gid;

	if (read_host(NULL, name->text, &gid, &why))
		return rp_fail(err, EINVAL, "%.220s: %.280s", place_of(opt, name).s, why.text);
	if ((!is_only || opt->command & (FABRIC | MONITOR)) && is_own_address(opt, &gid)) {
		ping->own_address = gid;
		return 0;
	}
	if (ping->peers.count && !rp_gid_same_scope(&gid, ping->peers.at))
		return rp_fail(err, EINVAL,
			       "%.220s is %s, and the first peer is %s. List each kind of address "
			       "by itself.",
			       place_of(opt, name).s, rp_gid_scope_name(&gid),
			       rp_gid_scope_name(ping->peers.at));
	if (has_peer(ping, &gid))
		return 0;
	kept = rp_list_add(&ping->names);
	if (!kept)
		return rp_fail(err, ENOMEM, "There is no memory for the list of peers. Free some.");
	*kept = *name;
	return append_peer(ping, &gid, err);
}

static int resolve_names(struct options *opt, struct rp_error *err)
{
	struct rp_host_list list = { 0 };
	int result = collect_names(opt, &list, err);

	for (size_t i = 0; !result && i < list.names.count; i++)
		result = add_peer(opt, &list.names.at[i], list.names.count == 1, err);
	rp_list_free(&list.names.any);
	return result;
}

static int check_count(const struct options *opt, struct rp_error *err)
{
	const struct ping_options *ping = &opt->ping;

	if (!ping->peers.count && !rp_gid_is_zero(&ping->own_address))
		return rp_fail(err, EINVAL,
			       "Every peer in the list is this host. Name another one.");
	if (ping->peers.count > 1 && opt->port.loopback)
		return rp_fail(err, EINVAL, "--loopback leads to one peer. Name only one.");
	if (ping->peers.count > 1 && !rp_mac_is_zero(&opt->address.dst_mac))
		return rp_fail(err, EINVAL, "-E leads to one peer. Name only one.");
	return 0;
}

int options_settle_hosts(struct options *opt, struct rp_error *err)
{
	struct rp_gid *dgid = &opt->address.dgid;
	struct ping_options *ping = &opt->ping;

	if (resolve_names(opt, err) || check_count(opt, err))
		return -EINVAL;
	if (!ping->peers.count && rp_gid_is_zero(dgid) && !opt->port.loopback)
		return rp_fail(err, EINVAL,
			       "There is no peer to ping. Name one, or try --loopback.");
	if (!ping->peers.count)
		return append_peer(ping, dgid, err);
	if (!rp_gid_is_zero(dgid) && !rp_gid_equal(dgid, ping->peers.at))
		return rp_fail(err, EINVAL, "PEER is %s and --dgid is %s. Give only one of them.",
			       rp_gid_text(ping->peers.at).s, rp_gid_text(dgid).s);
	*dgid = ping->peers.at[0];
	return 0;
}

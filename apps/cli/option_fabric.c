/* The options of fabric, which has three ways to start: by a launcher, --hosts and --from. */
#include "cli/option_advice.h"
#include "cli/option_spec.h"

OPTION_READER(read_devices)
{
	struct fabric_options *fabric = member;

	(void)spec;
	for (const char *name = text;; name++) {
		size_t bytes = strcspn(name, ",");
		struct rp_phrase advice;

		if (!bytes || bytes >= RP_RDMA_NAME_BYTES)
			return rp_fail(err, EINVAL,
				       "This is no list of devices. Write it like mlx5_0,mlx5_1.");
		if (fabric->device_count == RP_TASK_NICS_MAX)
			return rp_fail(err, E2BIG, "These are too many devices. Name at most %d.",
				       RP_TASK_NICS_MAX);
		memcpy(fabric->devices[fabric->device_count], name, bytes);
		advice = advice_for_listed_device(fabric->devices[fabric->device_count++]);
		if (advice.s[0])
			return rp_fail(err, EINVAL, "%s", advice.s);
		name += bytes;
		if (!*name)
			return 0;
	}
}

const char *options_needing_tasks(const struct fabric_options *fabric)
{
	if (fabric->rank.set || fabric->ranks.set)
		return fabric->rank.set ? "--rank" : "--ranks";
	if (fabric->coordinator)
		return "--coordinator";
	if (fabric->wait_ns.set)
		return "--wait";
	return fabric->all_pairs ? "--all-pairs" : NULL;
}

static bool asks_for_probes(const struct options *opt)
{
	const struct fabric_options *fabric = &opt->fabric;
	const struct rp_addressing *address = &opt->address;

	if (options_needing_tasks(fabric) || opt->ping.hosts_file || opt->trace.names_file)
		return true;
	if (fabric->device_count || fabric->ipv6 || fabric->rate.set)
		return true;
	return address->dscp.set || address->ecn.set || address->gid_index.set;
}

int options_settle_fabric(struct options *opt, struct rp_error *err)
{
	const struct fabric_options *fabric = &opt->fabric;

	if (opt->operand_count)
		return rp_fail(
			err, EINVAL,
			"fabric takes no PEER such as '%.80s'. Put the peers into a file, and "
			"name that with --hosts.",
			opt->operands[0]);
	if (fabric->from && asks_for_probes(opt))
		return rp_fail(
			err, EINVAL,
			"--from shows a result as it was saved. Give it only --json or --html.");
	if (!opt->ping.hosts_file)
		return 0;
	if (options_needing_tasks(fabric))
		return rp_fail(err, EINVAL,
			       "%s is for tasks on many hosts, and --hosts probes from this host "
			       "alone. Leave out one of them.",
			       options_needing_tasks(fabric));
	return options_settle_hosts(opt, err);
}

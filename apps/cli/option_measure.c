/* What bw --search and lat --load can be combined with. */
#include "cli/option_spec.h"

#define TRIAL_NS     (5 * RP_SECOND)
#define TRIAL_MIN_NS (100 * RP_MS)
#define TRIAL_MAX_NS (3600 * RP_SECOND)

struct conflict {
	bool is_given;
	const char *name;
};

static int refuse_conflicts(const char *option, const struct conflict *conflicts, size_t count,
			    struct rp_error *err)
{
	for (size_t i = 0; i < count; i++)
		if (conflicts[i].is_given)
			return rp_fail(err, EINVAL,
				       "%s cannot be used with %s. Leave one of them out.", option,
				       conflicts[i].name);
	return 0;
}

static int check_client(const struct options *opt, const char *option, struct rp_error *err)
{
	if (opt->address.serving)
		return rp_fail(err, EINVAL, "%s is for the client. Leave it out with --server.",
			       option);
	if (options_perftest_layout(opt))
		return rp_fail(err, EINVAL,
			       "perftest's layout has no place for the results of %s. Run rdmapkt "
			       "itself, without --output.",
			       option);
	if (opt->qp.perftest && opt->run.op.value == OP_SEND)
		return rp_fail(err, EINVAL,
			       "ib_send_bw waits for a fixed number of messages, which %s cannot "
			       "keep to. Use '--op write' and ib_write_bw.",
			       option);
	return 0;
}

int options_settle_search(struct options *opt, struct rp_error *err)
{
	struct run_options *run = &opt->run;
	const struct conflict conflicts[] = {
		{ run->iterations.set, "-n" },
		{ run->margin_ns.set, "-f" },
		{ run->warmup.set, "--warmup" },
		{ run->endless, "--run_infinitely" },
		{ run->open_loop, "--open-loop" },
		{ run->both_ways && !options_raw(opt), "-b for RoCE" },
	};

	if (!run->searches)
		return 0;
	if (check_client(opt, "--search", err))
		return -EINVAL;
	if (refuse_conflicts("--search", conflicts, RP_COUNT(conflicts), err))
		return -EINVAL;
	run->duration_ns = rp_some(rp_or(run->duration_ns, TRIAL_NS));
	run->margin_ns = rp_some(0);
	if (run->duration_ns.value < TRIAL_MIN_NS || run->duration_ns.value > TRIAL_MAX_NS)
		return rp_fail(err, EINVAL,
			       "With --search, -D is the length of one trial. Use 100ms to 1h.");
	return 0;
}

int options_check_load(const struct options *opt, struct rp_error *err)
{
	const struct load_options *load = &opt->load;
	const struct conflict conflicts[] = {
		{ opt->qp.dqpn.set, "--dqpn, because the load needs a second QP" },
		{ load->pcp.set && opt->flow.vlan_pcp.value == STEP_PCP, "--vlan_pcp 8" },
	};

	if (options_have_load(opt) && check_client(opt, "--load", err))
		return -EINVAL;
	if (options_have_load(opt))
		return refuse_conflicts("--load", conflicts, RP_COUNT(conflicts), err);
	if (load->dscp.set || load->pcp.set || load->size.set)
		return rp_fail(
			err, EINVAL,
			"--load-dscp, --load-pcp and --load-size describe a background load. "
			"Give its rate with --load.");
	return 0;
}

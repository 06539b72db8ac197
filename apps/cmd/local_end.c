#include "cmd/local_end.h"

#include <bsd/string.h>
#include <unistd.h>

#include "base/stop.h"
#include "cli/signals.h"
#include "port/burst.h"
#include "port/eal.h"

#define LINK_WAIT_NS (9 * RP_SECOND) /* a NIC negotiates its link anew when DPDK starts it */

enum status local_end_begin(struct local_end *local, struct outcome *outcome,
			    struct port_needs needs)
{
	struct rp_port_evidence *port = &outcome->evidence.port;
	enum status status;

	local->opt = outcome->opt;
	local->outcome = outcome;
	local->needs = needs;
	local->held_ports[0] = -1;
	local->held_ports[1] = -1;
	local->by_verbs = local->opt->port.driver.value == RP_DRIVER_VERBS;
	if (local->by_verbs)
		return STATUS_OK;
	status = local_end_find_device(local);
	port->nic = rp_device_nic(&local->device);
	strlcpy(port->name, local->device.name, sizeof(port->name));
	return status;
}

/* A memif has the queues that its client asks for, so its server cannot count on a second. */
static bool has_queues(const struct local_end *local)
{
	const struct rp_profile *profile = local->device.profile;

	return profile->has_queues &&
	       !(local->opt->address.serving && profile == &rp_profile_memif);
}

/* A server polls for as long as it runs, so it takes more than one core only if they are named. */
static unsigned int loops_wanted(const struct local_end *local)
{
	const struct options *opt = local->opt;

	if (!has_queues(local))
		return 1;
	if (!opt->address.serving)
		return options_all_queues(opt);
	if (opt->command == LAT)
		return 1;
	return (unsigned int)rp_max(opt->port.cores.count, 1);
}

/* With a rate, probes keep to their schedule, and so pile up while either end is held up. */
static bool sends_few_frames(const struct options *opt)
{
	const struct run_options *run = &opt->run;
	uint64_t burst = rp_or(run->burst, rp_or(run->reply_every, 1));

	if (opt->command != LAT || opt->address.serving || opt->port.rx_depth.set)
		return false;
	if (options_all_queues(opt) > 1 || run->rate > 0 || burst > RP_BURST)
		return false;
	if (options_raw(opt))
		return true;
	return !run->all_sizes && run->size.value <= (uint64_t)RP_BURST * RP_PMTU_MIN;
}

/* Each poll loop gets a core and a queue. The far end of --loopback has the last core. */
static void share_out_cores(struct local_end *local)
{
	const struct options *opt = local->opt;
	unsigned int far = opt->port.loopback ? 1 : 0;
	unsigned int loops = loops_wanted(local);
	unsigned int least = options_have_load(opt) ? loops : 1;

	local->cores = opt->port.cores;
	rp_cores_claim(&local->cores, least + far, loops + far, local->device.function.numa_node);
	loops = local->cores.count - far;
	local->device.has_few_frames = sends_few_frames(opt);
	local->far_device.has_few_frames = local->device.has_few_frames;
	rp_device_size(&local->device, loops, (uint32_t)opt->port.rx_depth.value);
	if (far)
		rp_device_size(&local->far_device, loops, 0);
}

static void record_frame(void *context, const uint8_t *frame, uint32_t bytes, bool is_sent)
{
	struct local_end *local = context;

	if (local->capture)
		rp_capture_write(local->capture, frame, bytes);
	if (local->own_capture)
		rp_own_capture_add(local->own_capture, frame, bytes, is_sent);
}

static int open_ports(struct local_end *local)
{
	const struct options *opt = local->opt;
	bool shows_log = opt->output.verbose && !local->needs.hides_dpdk_log;
	struct rp_port_config config;
	const struct rp_eal_config eal = {
		.cores = &local->cores,
		.device = &local->device,
		.ports = opt->port.loopback ? 2 : 1,
		.extra_args = opt->port.eal,
		.log = shows_log ? stderr : NULL,
		.verbose_sets_log = !local->needs.hides_dpdk_log,
	};

	if (opt->output.pcap &&
	    rp_capture_create(opt->output.pcap, &local->capture, &local->outcome->err))
		return -EIO;
	signals_catch();
	share_out_cores(local);
	if (rp_eal_start(&eal, &local->outcome->err))
		return -EIO;
	if (opt->port.loopback &&
	    rp_loopback_open(&local->loopback, &local->far_device, local->cores.shared,
			     &opt->port.faults, &local->outcome->err))
		return -EIO;
	config = (struct rp_port_config){ .shares_core = local->cores.shared,
					  .wants_timestamps = local->needs.nic_timestamps };
	local->recorder = (struct rp_recorder){ record_frame, local };
	if (local->capture || local->own_capture)
		config.recorder = &local->recorder;
	if (!rp_port_open(&local->port, &local->device, &config, &local->outcome->err))
		return 0;
	local_end_explain_port(local);
	return -EIO;
}

static bool await_link(struct local_end *local)
{
	uint64_t deadline = rp_now() + (local->device.netdev.index ? RP_SECOND : LINK_WAIT_NS);

	while (!rp_port_link_up(&local->port) ||
	       (local->opt->port.loopback && !rp_port_link_up(&local->loopback.port))) {
		if (rp_now() >= deadline || rp_stop_requested())
			return false;
		usleep(1000);
	}
	return true;
}

static enum status take_addresses(struct local_end *local)
{
	const struct options *opt = local->opt;
	bool needs_ip = !options_raw(opt) || !rp_gid_is_zero(&opt->address.dgid);
	int result = rp_address_local(&local->iface, &local->port, &opt->address, needs_ip,
				      &local->outcome->err);

	if (result == -ENOENT || result == -EADDRNOTAVAIL)
		local_end_explain(local, RP_CAUSE_REPRESENTOR);
	if (result == -ENOENT)
		local_end_explain(local, RP_CAUSE_NO_GID);
	if (result)
		return STATUS_CANNOT_RUN;
	return STATUS_OK;
}

enum status local_end_open_port(struct local_end *local)
{
	const struct options *opt = local->opt;

	if (!rp_device_check(&local->device, &local->outcome->evidence.port))
		return STATUS_CANNOT_RUN;
	if (open_ports(local))
		return STATUS_CANNOT_RUN;
	/* The far end of a memif gets its link from the client, whenever that comes. */
	if (opt->address.serving && local->device.profile->closed)
		return STATUS_OK;
	if (await_link(local))
		return STATUS_OK;
	if (opt->port.loopback && !rp_stop_requested())
		return outcome_fail(
			local->outcome,
			"The two ends of --loopback did not connect. They share memory through "
			"files, so check 'ulimit -f'. %s",
			rp_eal_log_advice());
	local->outcome->evidence.port.link_down = !rp_stop_requested();
	return STATUS_SEE_EVIDENCE;
}

enum status local_end_use_port(struct local_end *local)
{
	const struct options *opt = local->opt;

	rp_port_mark_counters(&local->port);
	if (take_addresses(local))
		return STATUS_CANNOT_RUN;
	if (opt->flow.promiscuous)
		rp_port_listen_to_all(&local->port);
	if (!options_raw(opt)) {
		if (!rp_port_sniff(&local->port, &local->iface.path, opt->port.sniffer))
			return STATUS_CANNOT_RUN;
		local->held_ports[0] = rp_address_hold_port(&local->port, &local->iface.path.sgid,
							    RP_ROCE_UDP_PORT);
	}
	if (opt->address.serving && opt->port.cores.count > local->cores.count)
		rp_report_note(&local->outcome->report, "one-core",
			       "This server uses only core %u. More cores need 'serve' or 'bw "
			       "--server', on a port with several queues.",
			       local->cores.ids[0]);
	if (local->cores.shared)
		rp_report_note(&local->outcome->report, "shared-core",
			       "Core %u also runs another poll loop, so the times include "
			       "switching between the two.",
			       local->cores.ids[0]);
	return STATUS_OK;
}

enum status local_end_open(struct local_end *local)
{
	enum status status = local_end_open_port(local);

	if (status)
		return status;
	return local_end_use_port(local);
}

void local_end_close_port(struct local_end *local)
{
	for (size_t i = 0; i < RP_COUNT(local->held_ports); i++) {
		if (local->held_ports[i] >= 0)
			close(local->held_ports[i]);
		local->held_ports[i] = -1;
	}
	rp_port_close(&local->port);
}

void local_end_start_loopback(struct local_end *local)
{
	if (local->opt->port.loopback)
		rp_loopback_start(&local->loopback, local->cores.count - 1);
}

enum status local_end_close(struct local_end *local, struct rp_iface_queue *via, enum status status)
{
	struct rp_error err;

	local_end_close_verbs(local);
	rp_loopback_close(&local->loopback);
	if (via->iface)
		rp_iface_collect_evidence(via, &local->outcome->evidence);
	rp_neighbours_free(&local->iface.neighbours);
	local_end_close_port(local);
	if (local->capture && rp_capture_close(local->capture, &err))
		return refuse_with(&err);
	return status;
}

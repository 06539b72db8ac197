/* The port's half of a session. session_peer.c has the peer's. */
#include "session.h"

#include <bsd/string.h>
#include <unistd.h>

#include "base/stop.h"
#include "host/process.h"
#include "json.h"
#include "port/eal.h"
#include "text.h"
#include "verdict/judge.h"

#define LINK_WAIT_NS (9 * RP_SECOND) /* a NIC negotiates its link anew when DPDK starts it */

static enum status device_by_route(struct session *s, char name[IF_NAMESIZE])
{
	const struct rp_gid *dgid = &s->opt->address.dgid;
	struct rp_route route;

	if (rp_gid_is_link_local(dgid) || rp_route_get(dgid, 0, &route) ||
	    !if_indextoname(route.netdev_index, name))
		return session_fail(s, "no route tells the way to %s; name the port with -d",
				    rp_gid_text(dgid).s);
	return STATUS_OK;
}

static enum status find_device(struct session *s)
{
	const struct port_options *port = &s->opt->port;
	const struct rp_addressing *address = &s->opt->address;
	char routed[IF_NAMESIZE];

	if (port->loopback) {
		rp_device_loopback(1, &s->device, &s->far_device);
		return STATUS_OK;
	}
	if (port->vdev)
		return rp_device_from_vdev(port->vdev, 1, &s->device, &s->err) ? STATUS_CANNOT_RUN
									       : STATUS_OK;
	if (!port->device && rp_host_owns_address(&address->dgid))
		return session_fail(s, "%s is this host; name another, or try --loopback",
				    rp_gid_text(&address->dgid).s);
	if (!port->device && device_by_route(s, routed))
		return STATUS_CANNOT_RUN;
	if (rp_device_find(port->device ? port->device : routed,
			   (unsigned int)rp_or(port->ib_port, 1), port->driver.value, 1, &s->device,
			   &s->err))
		return STATUS_CANNOT_RUN;
	return STATUS_OK;
}

enum status session_begin(struct session *s, const struct command *command,
			  const struct options *opt)
{
	enum status status;

	s->opt = opt;
	s->progress = opt->output.json ? stderr : stdout;
	s->document = json_pack("{si ss}", "schema", JSON_SCHEMA, "command", command->name);
	s->held_ports[0] = s->held_ports[1] = -1;
	s->evidence.loopback = opt->port.loopback;
	status = find_device(s);
	strlcpy(s->evidence.port.name, s->device.name, sizeof(s->evidence.port.name));
	return status;
}

/* What would otherwise come out as an error from deep inside a driver. */
static enum status check_host(struct session *s)
{
	const struct rp_netdev *netdev = &s->device.netdev;
	struct rp_port_evidence *port = &s->evidence.port;

	if (!netdev->index)
		return STATUS_OK;
	port->lacks_net_raw = !rp_process_has_capability(CAP_NET_RAW);
	port->link_down = !netdev->up;
	return port->lacks_net_raw || port->link_down ? STATUS_CANNOT_RUN : STATUS_OK;
}

static int open_ports(struct session *s)
{
	const struct options *opt = s->opt;
	struct rp_port_config config;
	const struct rp_eal_config eal = {
		.cores = &s->cores,
		.device = &s->device,
		.ports = opt->port.loopback ? 2 : 1,
		.extra_args = opt->port.eal,
		.log = opt->output.verbose ? stderr : NULL,
	};

	if (opt->output.pcap && rp_capture_create(opt->output.pcap, &s->capture, &s->err))
		return -EIO;
	s->cores = opt->port.cores;
	rp_cores_claim(&s->cores, eal.ports, s->device.numa_node);
	if (rp_eal_start(&eal, &s->err))
		return -EIO;
	if (opt->port.loopback && rp_loopback_open(&s->loopback, &s->far_device, s->cores.shared,
						   &opt->port.faults, &s->err))
		return -EIO;
	config = (struct rp_port_config){ .shares_core = s->cores.shared, .capture = s->capture };
	return rp_port_open(&s->port, &s->device, &config, &s->err);
}

static bool await_link(struct session *s)
{
	uint64_t deadline = rp_now() + (s->device.netdev.index ? RP_SECOND : LINK_WAIT_NS);

	while (!rp_port_link_up(&s->port) ||
	       (s->opt->port.loopback && !rp_port_link_up(&s->loopback.port))) {
		if (rp_now() >= deadline || rp_stop_requested())
			return false;
		usleep(1000);
	}
	return true;
}

enum status session_open(struct session *s)
{
	const struct options *opt = s->opt;
	bool needs_ip = !options_raw(opt) || !rp_gid_is_zero(&opt->address.dgid);

	if (check_host(s) || open_ports(s))
		return STATUS_CANNOT_RUN;
	/* The far end of a memif gets its link from the client, whenever that comes. */
	if (!(opt->address.serving && s->device.profile->closed) && !await_link(s)) {
		s->evidence.port.link_down = !rp_stop_requested();
		return STATUS_FINDING;
	}
	if (rp_address_local(&s->ep, &s->port, &opt->address, needs_ip, &s->origins, &s->err))
		return STATUS_CANNOT_RUN;
	if (!options_raw(opt))
		s->held_ports[0] = rp_address_hold_port(&s->ep, RP_ROCE_UDP_PORT);
	if (s->cores.shared)
		rp_report_note(&s->report, "shared-core",
			       "core %u runs another poll loop too, so times include switching "
			       "between the two",
			       s->cores.ids[0]);
	return STATUS_OK;
}

static enum status close_all(struct session *s, enum status status)
{
	struct rp_error err;

	if (s->evidence.exchange.connected)
		rp_perftest_close(&s->perftest, &s->perftest_report);
	rp_loopback_close(&s->loopback);
	if (s->ep.port) {
		rp_endpoint_testify(&s->ep, &s->evidence);
		s->evidence.port.link_down = s->device.netdev.index && !rp_port_link_up(&s->port);
	}
	for (size_t i = 0; i < RP_COUNT(s->held_ports); i++)
		if (s->held_ports[i] >= 0)
			close(s->held_ports[i]);
	rp_port_close(&s->port);
	if (s->capture && rp_capture_close(s->capture, &err))
		return refuse_with(&err);
	return status;
}

enum status session_end(struct session *s, enum status status)
{
	bool wants_verdict;

	status = close_all(s, status);
	if (s->err.text[0]) {
		json_decref(s->document);
		return refuse_with(&s->err);
	}
	s->evidence.interrupted = rp_stop_requested();
	rp_judge(&s->evidence, &s->report);
	wants_verdict = s->opt->command == DIAG ||
			(s->evidence.operation.outcome == RP_OPERATION_TIMED_OUT &&
			 !s->report.finding_count);
	if (s->opt->output.json) {
		json_add_report(s->document, &s->report, wants_verdict);
		json_emit(s->document);
	} else {
		text_report(stdout, &s->report, wants_verdict);
		json_decref(s->document);
	}
	if (status == STATUS_CANNOT_RUN)
		return status;
	if (s->report.finding_count)
		return STATUS_FINDING;
	if (s->opt->command == DIAG || (wants_verdict && !status))
		return s->report.verdict.cause == RP_CAUSE_OK ? STATUS_OK : STATUS_UNDETERMINED;
	return status;
}

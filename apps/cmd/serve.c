#include <inttypes.h>
#include <unistd.h>

#include "base/stop.h"
#include "cli/line_queue.h"
#include "cmd/session.h"
#include "host/process.h"
#include "render/json.h"
#include "render/text.h"
#include "serve/cores.h"
#include "serve/verbs_server.h"

#define DEFAULT_MEMORY_BYTES (8u << 20)

struct service {
	struct session session;
	struct rp_hosting hosting;
	struct rp_server server;
	struct rp_clients clients;
	struct rp_perftest_server perftest;
	struct rp_verbs_server verbs;
	struct rp_shared_snapshot *snapshot; /* with --share-snapshot */
	bool in_error;
};

static struct service service;

static void print_visit(const struct rp_visit *visit)
{
	const struct rp_responder_counters *counters = visit->counters;
	struct rp_phrase line = rp_phrase("%s, QP 0x%06x", rp_gid_text(&visit->qp.path.dgid).s,
					  visit->qp.remote_qpn);

	if (visit->over && visit->in_error)
		service.in_error = true;
	if (visit->kind == RP_VISITOR_BY_HAND)
		return;
	if (!visit->over)
		rp_phrase_add(&line, "to our QP 0x%06x, path MTU %u%s", visit->qp.local_qpn,
			      visit->qp.pmtu,
			      visit->kind == RP_VISITOR_PERFTEST ? ", by perftest's exchange" : "");
	else if (counters)
		rp_phrase_add(&line, "after %" PRIu64 " messages of %" PRIu64 " bytes in all%s",
			      counters->messages, counters->bytes,
			      visit->in_error ? ", in error" : "");
	text_line(service.session.outcome.progress, visit->over ? "Left" : "Connected", "%s",
		  line.s);
}

static enum status create_qp(struct session *s, struct rp_clients *clients)
{
	const struct options *opt = s->opt;
	struct rp_qp *qp = s->connection.qp;

	if (rp_gid_is_zero(&s->connection.peer.path.dgid))
		return outcome_fail(&s->outcome,
				    "--dqpn needs the address of the QP's host. Add it as PEER.");
	if (connection_choose_pmtu(&s->connection))
		return STATUS_CANNOT_RUN;
	qp->remote_qpn = (uint32_t)opt->qp.dqpn.value;
	qp->psn = (uint32_t)opt->qp.psn.value;
	qp->rkey = (uint32_t)rp_or(opt->qp.rkey, rp_process_entropy());
	qp->addr = rp_or(opt->qp.addr, RP_SERVED_ADDR);
	qp->path = s->connection.peer.path;
	qp->path.sport = (uint16_t)rp_or(opt->address.sport,
					 rp_roce_source_port(qp->path.flow_label,
							     clients->responders->qp.local_qpn,
							     qp->remote_qpn));
	if (rp_clients_add(clients, RP_VISITOR_BY_HAND, qp, clients->hosting.memory_bytes) < 0)
		return outcome_fail(&s->outcome,
				    "There is not enough memory for -s %u. Use a smaller size.",
				    clients->hosting.memory_bytes);
	return STATUS_OK;
}

/* There the kernel's CM answers too, and a race with it would go either way. */
static bool kernel_has_the_gid(const struct session *s)
{
	return s->local.iface.alias_count && s->local.device.rdma.device[0] &&
	       rp_rdma_fabric(&s->local.device.rdma) == RP_ROCE &&
	       rp_rdma_find_holder(&s->local.device.rdma, s->local.device.netdev.index);
}

static enum status listen_for_roce(struct session *s, struct service *v)
{
	bool takes_clients = v->server.answers_cm || v->server.perftest;
	const struct rp_roce_listener qps = {
		.path = s->connection.peer.path,
		.first_qpn = v->clients.responders->qp.local_qpn,
		.count = takes_clients ? RP_CLIENTS_MAX : 1,
		.remote_qpn = s->connection.qp->remote_qpn,
	};

	if (options_raw(s->opt) && !takes_clients)
		return STATUS_OK;
	if (!rp_port_sniff(&s->local.port, &s->connection.peer.path, s->opt->port.sniffer))
		return STATUS_CANNOT_RUN;
	rp_port_expect_roce(&s->local.port, &qps);
	if (s->local.held_ports[0] < 0 && s->local.iface.alias_count)
		s->local.held_ports[0] =
			rp_address_hold_port(&s->local.port, NULL, RP_ROCE_UDP_PORT);
	return STATUS_OK;
}

static enum status set_up(struct session *s, struct service *v)
{
	const struct options *opt = s->opt;
	uint32_t first_qpn =
		(uint32_t)rp_or(opt->qp.sqpn, rp_or(opt->qp.dqpn, rp_unused_qpns(RP_CLIENTS_MAX)));

	rp_address_take_all(&s->local.iface);
	connection_attach(&s->connection);
	rp_server_init(&v->server, &s->connection.via, &opt->port.faults);
	rp_clients_init(&v->clients, &s->connection.via, first_qpn, &v->hosting);
	rp_server_host(&v->server, &v->clients);
	v->server.answers_cm = s->local.iface.sgid_origin && !kernel_has_the_gid(s);
	v->server.path_answers.snapshot = v->snapshot;
	if (!options_raw(opt) && create_qp(s, &v->clients))
		return STATUS_CANNOT_RUN;
	if (opt->qp.serves_perftest.set) {
		if (!s->local.iface.sgid_origin)
			return outcome_fail(
				&s->outcome,
				"--perftest needs an address for its QPs. Give one with --sgid.");
		v->server.perftest = &v->perftest;
		if (rp_perftest_server_open(&v->perftest, &v->clients,
					    (uint16_t)opt->qp.serves_perftest.value,
					    &s->outcome.err))
			return STATUS_CANNOT_RUN;
	}
	s->local.held_ports[1] = rp_address_hold_port(&s->local.port, NULL, RP_RAW_UDP_PORT);
	if (listen_for_roce(s, v) || rp_server_start_cores(&v->server, &s->outcome.err))
		return STATUS_CANNOT_RUN;
	return STATUS_OK;
}

/* @no_verbs is the error that kept the verbs server from starting, or empty. */
static void note_missing_cm(struct session *s, const struct service *v, const char *no_verbs)
{
	FILE *out = s->outcome.progress;

	if (no_verbs[0]) {
		text_line(out, "Note",
			  "%s has this address as a GID, so only verbs may take connections, but "
			  "they could not start. %s",
			  s->local.device.rdma.device, no_verbs);
		return;
	}
	if (v->verbs.running && !v->verbs.paths.own.verbs.qp)
		text_line(out, "Note",
			  "No UD QP could be made, so diag can test only one path back from here. "
			  "Check 'ulimit -l'.");
	if (v->verbs.running)
		return;
	if (!v->server.answers_cm)
		text_line(out, "Note",
			  "No client can connect by CM, because this port has no IP address. Give "
			  "it one with --sgid.");
	else if (rp_roce_rx_is_blocked(s->local.port.roce_rx.way))
		text_line(out, "Note",
			  "No client can connect by CM, because this port cannot receive RoCE.");
}

static void announce(struct session *s, const struct service *v, const char *no_verbs)
{
	struct rp_phrase offers = { "" };

	session_describe(s);
	note_missing_cm(s, v, no_verbs);
	if (!s->local.by_verbs)
		rp_phrase_add(&offers, "raw frames");
	if (v->verbs.running)
		rp_phrase_add(&offers, "CM on port %d with QPs of %s", RP_SERVE_PORT,
			      s->local.device.rdma.device);
	else if (v->server.answers_cm)
		rp_phrase_add(&offers, "CM on port %d", RP_SERVE_PORT);
	if (v->server.perftest)
		rp_phrase_add(&offers, "perftest on TCP port %" PRIu64,
			      s->opt->qp.serves_perftest.value);
	if (v->snapshot && (v->verbs.running || v->server.answers_cm))
		rp_phrase_add(&offers, "this host's snapshot");
	fprintf(s->outcome.progress, "Serving %s. Press Ctrl-C to stop.\n", offers.s);
}

static void report(struct session *s, const struct service *v)
{
	const struct rp_responder_counters *total = &v->clients.total;
	const struct rp_reflector *reflector = &v->server.reflector;
	json_t *qps = json_pack(
		"{so so so so so so sb}", "messages", json_count(total->messages), "packets",
		json_count(total->packets), "bytes", json_count(total->bytes), "duplicates",
		json_count(total->duplicates), "bad_icrc", json_count(v->clients.bad_icrc), "cnps",
		json_count(v->server.cnps_sent), "in_error", v->in_error);

	json_add_answers(qps, total->answers);
	json_object_set_new(s->outcome.document, "qp", qps);
	json_object_set_new(s->outcome.document, "raw",
			    json_pack("{so so}", "received", json_count(reflector->frames),
				      "echoed", json_count(reflector->echoes)));
	text_line(s->outcome.progress, "Raw", "%" PRIu64 " frames received, %" PRIu64 " sent back",
		  reflector->frames, reflector->echoes);
	if (!v->clients.served)
		return;
	text_line(s->outcome.progress, "QPs",
		  "%" PRIu64 " messages of %" PRIu64 " bytes in all, %" PRIu64
		  " duplicates, %" PRIu64 " bad ICRCs%s",
		  total->messages, total->bytes, total->duplicates, v->clients.bad_icrc,
		  v->in_error ? "; a QP ended in error" : "");
	text_answers(s->outcome.progress, "Sent", total->answers, v->server.cnps_sent);
}

static enum status serve_on_dpdk(struct session *s, struct service *v)
{
	const struct rp_server_limits limits = {
		.duration_ns = rp_or(s->opt->run.duration_ns, RP_NEVER),
		.wait_ns = RP_NEVER,
		.silence_ns = RP_NEVER,
	};
	enum status status = session_open(s);
	struct rp_error no_verbs = { "" };

	if (!status)
		status = set_up(s, v);
	if (!status) {
		s->local.memory_locked = rp_port_lock_memory(&s->local.port);
		if (kernel_has_the_gid(s))
			rp_verbs_server_start(&v->verbs, &s->local.device.rdma, &v->hosting,
					      &no_verbs);
		announce(s, v, no_verbs.text);
		rp_server_run(&v->server, &limits);
		session_describe_cores(s, &v->server);
	}
	rp_server_close(&v->server);
	rp_verbs_server_close(&v->verbs);
	if (status)
		return status;
	s->local.port.roce_rx.in_vain = !options_raw(s->opt) && !v->clients.total.packets;
	/* The client is told of damaged frames, and it knows the path. */
	s->outcome.evidence.provoked_causes = RP_CAUSE_BIT(RP_CAUSE_CORRUPTION);
	return STATUS_OK;
}

static void sleep_until_stopped(uint64_t duration_ns)
{
	uint64_t start = rp_now();

	while (!rp_stop_requested() && rp_now() - start < duration_ns)
		usleep(10000);
}

static enum status serve_on_verbs(struct session *s, struct service *v)
{
	enum status status = local_end_find_verbs(&s->local);

	connection_attach(&s->connection);
	if (status)
		return status;
	if (rp_verbs_server_start(&v->verbs, &s->local.device.rdma, &v->hosting, &s->outcome.err)) {
		rp_verbs_server_close(&v->verbs);
		return STATUS_CANNOT_RUN;
	}
	announce(s, v, "");
	sleep_until_stopped(rp_or(s->opt->run.duration_ns, RP_NEVER));
	rp_verbs_server_close(&v->verbs);
	return STATUS_OK;
}

/* Clients must get their answers even while nobody reads our output. */
static enum status serve_without_blocking(struct session *s, struct service *v)
{
	struct line_queue lines = { 0 };
	FILE *out = s->outcome.progress;
	enum status status;

	if (!line_queue_open(&lines, out))
		return outcome_fail(&s->outcome, "The thread that writes the output could not be "
						 "started. Check 'ulimit -u' and 'ulimit -n'.");
	s->outcome.progress = lines.in;
	if (s->local.by_verbs)
		status = serve_on_verbs(s, v);
	else
		status = serve_on_dpdk(s, v);
	line_queue_close(&lines);
	s->outcome.progress = out;
	if (lines.left_out)
		rp_report_note(
			&s->outcome.report, "output-blocked",
			"Nobody read the output for a time, so it lacks %s about connections.",
			rp_phrase_count(lines.left_out, "line").s);
	if (!status && !s->local.by_verbs)
		report(s, v);
	return status;
}

static enum status share_snapshot(struct session *s, struct service *v)
{
	v->snapshot = rp_shared_snapshot_open();
	if (!v->snapshot)
		return outcome_fail(&s->outcome,
				    "There is not enough memory. Free some, and run this again.");
	v->verbs.paths.record.snapshot = v->snapshot;
	return STATUS_OK;
}

static enum status run(const struct options *opt)
{
	struct session *s = &service.session;
	enum status status = session_begin(s, &serve_command, opt, (struct port_needs){ 0 });

	s->qps = SESSION_ANY_VERB;
	service.hosting = (struct rp_hosting){ (uint32_t)rp_or(opt->run.size, DEFAULT_MEMORY_BYTES),
					       print_visit };
	if (!status && opt->shares_snapshot)
		status = share_snapshot(s, &service);
	if (!status)
		status = serve_without_blocking(s, &service);
	rp_shared_snapshot_close(service.snapshot);
	json_object_set_new(s->outcome.document, "connections",
			    json_count(service.clients.served + service.verbs.served));
	return session_end(s, status);
}

const struct command serve_command = {
	.name = "serve",
	.id = SERVE,
	.summary = "Answer diag, trace, lat and bw: take RoCE connections, and reflect raw frames",
	.examples = "  rdmapkt serve -d v1\n"
		    "  rdmapkt serve --driver verbs                        # on real QPs; no root\n"
		    "  rdmapkt serve -d v1 --perftest                      # for ib_write_bw "
		    "clients too\n"
		    "  rdmapkt serve -d v1 192.0.2.1 --dqpn 0x11 --force   # with a QP for a peer "
		    "without CM\n",
	.statuses = "0 when it ends or is stopped; 1 for a finding about its own port; 2 if it "
		    "could not run.",
	.run = run,
};

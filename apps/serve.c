#include <inttypes.h>
#include <stdlib.h>

#include "host/process.h"
#include "json.h"
#include "session.h"
#include "text.h"

#define DEFAULT_MEMORY_BYTES (8u << 20)
#define DEFAULT_ADDR	     0x10000000

static enum status create_qp(struct session *s, struct rp_responder *responder)
{
	const struct options *opt = s->opt;
	uint64_t memory_bytes = rp_or(opt->run.size, DEFAULT_MEMORY_BYTES);
	struct rp_qp *qp = s->qp;
	uint8_t *memory;

	if (rp_gid_is_zero(&s->ep.path.dgid))
		return session_fail(s, "--dqpn needs the address of the QP's host; add PEER");
	if (session_choose_pmtu(s))
		return STATUS_CANNOT_RUN;
	qp->remote_qpn = (uint32_t)opt->qp.dqpn.value;
	qp->local_qpn = (uint32_t)rp_or(opt->qp.sqpn, qp->remote_qpn);
	qp->psn = (uint32_t)opt->qp.psn.value;
	qp->rkey = (uint32_t)rp_or(opt->qp.rkey, rp_process_entropy());
	qp->addr = rp_or(opt->qp.addr, DEFAULT_ADDR);
	qp->path = s->ep.path;
	qp->path.sport = (uint16_t)rp_or(
		opt->address.sport,
		rp_roce_source_port(qp->path.flow_label, qp->local_qpn, qp->remote_qpn));
	memory = calloc(1, rp_max(memory_bytes, 1));
	if (!memory)
		return session_fail(s, "no memory for -s %" PRIu64 "; use less", memory_bytes);
	rp_responder_init(responder, qp, memory, memory_bytes);
	responder->refusal = opt->port.faults.nak;
	session_expect_roce(s);
	return STATUS_OK;
}

static void report_raw(struct session *s, const struct rp_reflector *reflector)
{
	json_object_set_new(s->document, "raw",
			    json_pack("{so so}", "received", json_count(reflector->frames),
				      "echoed", json_count(reflector->echoes)));
	text_line(s->progress, "Raw", "%" PRIu64 " frames received, %" PRIu64 " sent back",
		  reflector->frames, reflector->echoes);
}

static void report_qp(struct session *s, const struct rp_server *server)
{
	const struct rp_responder_counters *counters = &server->responders->counters;
	json_t *object = json_pack(
		"{so so so so so so sb}", "messages", json_count(counters->messages), "packets",
		json_count(counters->packets), "bytes", json_count(counters->bytes), "duplicates",
		json_count(counters->duplicates), "bad_icrc", json_count(s->ep.heard.bad_icrc),
		"cnps", json_count(server->cnps_sent), "in_error", server->responders->failed);

	json_add_answers(object, counters->answers);
	json_object_set_new(s->document, "qp", object);
	text_line(s->progress, "QP",
		  "%" PRIu64 " messages of %" PRIu64 " bytes in all, %" PRIu64
		  " duplicates, %" PRIu64 " bad ICRCs%s",
		  counters->messages, counters->bytes, counters->duplicates, s->ep.heard.bad_icrc,
		  server->responders->failed ? "; it ended in error" : "");
	text_answers(s->progress, "Sent", counters->answers, server->cnps_sent);
}

static enum status serve(struct session *s)
{
	static struct rp_server server;
	static struct rp_responder responder;
	const struct rp_server_limits limits = {
		.duration_ns = rp_or(s->opt->run.duration_ns, RP_NEVER),
		.wait_ns = RP_NEVER,
		.silence_ns = RP_NEVER,
	};

	rp_server_init(&server, &s->ep, &s->opt->port.faults);
	if (!options_raw(s->opt)) {
		if (create_qp(s, &responder))
			return STATUS_CANNOT_RUN;
		server.responders = &responder;
		server.responder_count = 1;
	}
	s->held_ports[1] = rp_address_hold_port(&s->port, NULL, RP_RAW_UDP_PORT);
	s->memory_locked = rp_process_lock_memory();
	session_describe(s);
	fprintf(s->progress, "Serving; Ctrl-C ends it.\n");
	rp_server_run(&server, &limits);
	report_raw(s, &server.reflector);
	s->port.hearing.in_vain = server.responders && !responder.counters.packets;
	if (server.responders)
		report_qp(s, &server);
	free(responder.memory);
	return STATUS_OK;
}

static enum status run(const struct options *opt)
{
	static struct session s;
	enum status status = session_begin(&s, &serve_command, opt);

	if (!status)
		status = session_open(&s);
	return session_end(&s, status ? status : serve(&s));
}

const struct command serve_command = {
	.name = "serve",
	.id = SERVE,
	.summary = "Be the far end: reflect and count raw frames, and answer as an RC responder",
	.examples = "  rdmapkt serve -d v1\n"
		    "  rdmapkt serve -d v1 192.0.2.1 --dqpn 0x11 --force      # with a QP for that "
		    "peer\n",
	.run = run,
};

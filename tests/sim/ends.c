#include "ends.h"

#include "base/random.h"
#include "diag/diag.h"
#include "fabric.h"
#include "link.h"
#include "onlooker.h"
#include "peer/cm_client.h"
#include "port/eal.h"
#include "serve/listener.h"
#include "verdict/judge.h"

#define HAND_QPN     0x11
#define HAND_RKEY    7
#define HAND_PSN     0xfffe00
#define PSN_ERROR    1000
#define MEMORY_BYTES (1 << 16)

/* Each end has the index of the way on which it sends. */
static struct rp_port ports[WAYS];
static struct rp_iface ifaces[WAYS];
static struct rp_peer peers[WAYS];
static struct rp_iface_queue near, far;
static struct rp_server server;
static struct rp_clients clients;
static struct rp_cm_client cm;
static uint64_t entropy;

/* The engine's own is linked out, so that a seed decides everything. */
uint64_t __wrap_rp_process_entropy(void); /* NOLINT(bugprone-reserved-identifier) */
uint64_t __wrap_rp_process_entropy(void)  /* NOLINT(bugprone-reserved-identifier) */
{
	return rp_random(&entropy);
}

int ends_open(struct rp_error *err)
{
	static const char *const names[WAYS] = { "net_ring0", "net_ring1" };
	static struct rp_cores cores;
	struct rp_device devices[WAYS];
	struct rp_eal_config eal = { .cores = &cores, .device = devices, .ports = WAYS };

	rp_cores_claim(&cores, 1, 1, -1);
	for (enum way way = THERE; way < WAYS; way++) {
		rp_device_from_vdev(names[way], &devices[way], err);
		rp_device_size(&devices[way], 1, 0);
	}
	if (rp_eal_start(&eal, err))
		return -EIO;
	rp_clock_scale = UINT64_C(1) << 32;
	for (enum way way = THERE; way < WAYS; way++)
		if (rp_port_open(&ports[way], &devices[way], &(struct rp_port_config){ 0 }, err))
			return -EIO;
	ifaces[BACK].port = &ports[BACK];
	far = rp_iface_queue(&ifaces[BACK], 0, NULL);
	server.via = &far;
	link_attach(&ports[THERE], &server, onlooker_take);
	return 0;
}

static struct rp_iface_queue set_up_end(const struct scenario *s, enum way way, uint16_t sport,
					uint8_t dscp)
{
	enum way other = way == THERE ? BACK : THERE;
	struct rp_path path = {
		.src_mac = { { 2, [5] = (uint8_t)way } },
		.dst_mac = { { 2, [5] = (uint8_t)other } },
		.sgid = fabric_sender(s, way),
		.dgid = fabric_sender(s, other),
		.sport = sport,
		.dscp = dscp,
		.ecn = RP_ECN_ECT0,
		.hop_limit = RP_HOP_LIMIT,
	};

	ifaces[way] = (struct rp_iface){
		.port = &ports[way],
		.path = path,
		.address_mac = path.src_mac,
		.answers_neighbours = true,
		.answers_echoes = true,
	};
	peers[way] = (struct rp_peer){ .path = path };
	return rp_iface_queue(&ifaces[way], 0, &peers[way]);
}

/* Like the QP of ib_read_bw, it allows only one verb. */
static void add_hand_qp(const struct scenario *s)
{
	struct rp_qp qp = {
		.path = far.peer->path,
		.remote_qpn = HAND_QPN,
		.pmtu = s->pmtu,
		.psn = HAND_PSN,
		.rkey = HAND_RKEY,
	};
	int index;

	if (scenario_fault(s, FAULT_WRONG_PMTU))
		qp.pmtu = s->pmtu == 4096 ? 1024 : 4096;
	index = rp_clients_add(&clients, RP_VISITOR_BY_HAND, &qp, MEMORY_BYTES);
	clients.responders[index].denied_verbs = RP_SERVED_VERBS & ~RP_BIT(s->verb);
}

/* The QP1 of a host on which nothing listens. */
static void turn_away(void *context, const struct rp_packet *pkt)
{
	(void)context;
	rp_listener_take(&far, NULL, pkt);
}

static void start_server(const struct scenario *s)
{
	const struct fault *nak = scenario_fault(s, FAULT_NAK);
	struct rp_faults faults = { .traits = s->traits };

	if (nak)
		faults.nak = nak->syndrome;
	far = set_up_end(s, BACK, s->hand_qp_port, 0);
	rp_server_init(&server, &far, &faults);
	rp_clients_init(&clients, &far, HAND_QPN,
			&(struct rp_hosting){ .memory_bytes = MEMORY_BYTES });
	rp_server_host(&server, &clients);
	if (s->peer == PEER_SERVE)
		server.answers_cm = true;
	else if (s->peer != PEER_BARE_QP)
		far.on_cm = turn_away;
	if (scenario_is_by_hand(s))
		add_hand_qp(s);
}

static bool connect_by_cm(struct rp_diag *diag)
{
	struct rp_cm_params params = { .port = RP_SERVE_PORT, .memory_bytes = 2 * RP_PMTU_MAX };
	struct rp_connections connections = { .count = 1, .out = &diag->qp };
	struct rp_evidence *evidence = diag->evidence;

	if (!rp_cm_client_open(&cm, diag->via, params, &connections, &evidence->cm))
		return false;
	evidence->operation.announced_rkey = rp_some(diag->qp.rkey);
	evidence->operation.announced_addr = rp_some(diag->qp.addr);
	return true;
}

static struct rp_qp qp_as_named(const struct scenario *s)
{
	struct rp_qp qp = {
		.local_qpn = HAND_QPN,
		.remote_qpn = HAND_QPN,
		.pmtu = s->pmtu,
		.psn = HAND_PSN,
		.rkey = HAND_RKEY,
		.max_reads = 1,
	};

	if (scenario_fault(s, FAULT_WRONG_QPN))
		qp.remote_qpn++;
	if (scenario_fault(s, FAULT_WRONG_PSN))
		qp.psn -= PSN_ERROR;
	return qp;
}

static struct rp_neighbour_evidence known_neighbour(const struct scenario *s)
{
	struct rp_neighbour_evidence neighbour = {
		.ip = near.peer->path.dgid,
		.asked = 1,
		.answered = true,
		.mac = near.peer->path.dst_mac,
	};

	if (s->noise.router)
		neighbour.ip = RP_GID_IPV4(192, 0, 2, 254);
	return neighbour;
}

static void run_diag(const struct scenario *s, struct diagnosis *diagnosis)
{
	struct rp_evidence evidence = { .pmtu = s->pmtu, .cm.optional = true };
	struct rp_diag diag = {
		.via = &near,
		.sends_trailers = s->sends_trailers,
		.qp = qp_as_named(s),
		.work = { .verb = s->verb,
			  .message_bytes = 2 * s->pmtu,
			  .depth = 1,
			  .window = 512,
			  .timeout_ns = rp_timeout_ns(14),
			  .retry_count = 7 },
		.evidence = &evidence,
	};

	near = set_up_end(s, THERE, s->our_port, s->dscp);
	if (!scenario_is_by_hand(s))
		diag.connect = connect_by_cm;
	evidence.qp.by_hand = scenario_is_by_hand(s);
	evidence.qp.qpn = diag.qp.remote_qpn;
	evidence.neighbour = known_neighbour(s);
	rp_diag_run(&diag);
	diagnosis->last_probe_ns = fabric_ledger()->last_sent_ns[THERE];
	rp_cm_client_close(&cm, &evidence);
	diagnosis->end_ns = simulated_ns;
	rp_iface_collect_evidence(&near, &evidence);
	rp_report_free(&diagnosis->report);
	rp_judge(&evidence, &diagnosis->report);
}

void ends_diagnose(const struct scenario *s, struct diagnosis *diagnosis)
{
	entropy = ~s->seed;
	link_start(s);
	start_server(s);
	run_diag(s, diagnosis);
	link_stop();
	for (unsigned int i = 0; i < RP_CLIENTS_MAX; i++)
		rp_clients_remove(&clients, i);
}

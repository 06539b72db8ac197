#include "serve/path_answers.h"

#include "host/process.h"

static struct rp_path_run *find_run(struct rp_path_answers *answers, const struct rp_gid *client,
				    uint32_t number)
{
	struct rp_path_run *run, *oldest = answers->runs;

	RP_FOR_EACH(run, answers->runs) {
		if (run->run == number && rp_gid_equal(&run->client, client))
			return run;
		if (run->used_at < oldest->used_at)
			oldest = run;
	}
	memset(oldest, 0, sizeof(*oldest));
	oldest->client = *client;
	oldest->run = number;
	oldest->epoch = (uint32_t)rp_process_entropy();
	return oldest;
}

static void fill_window(const struct rp_path_run *run, struct rp_path_probe *probe)
{
	memset(probe->window, 0, sizeof(probe->window));
	for (uint32_t i = 0; i < RP_PATH_PROBE_WINDOW; i++) {
		uint32_t id = probe->window_first + i;

		if (id < RP_PATH_PROBE_IDS && rp_bit_is_set(run->arrived, id))
			rp_bit_set(probe->window, i);
	}
}

static bool is_question(enum rp_path_probe_kind kind)
{
	return kind == RP_PATH_QUESTION || kind == RP_PATH_ERROR_QUESTION ||
	       kind == RP_PATH_SNAPSHOT_QUESTION;
}

static bool read_question(const struct rp_path_question *question, struct rp_path_probe *probe)
{
	if (question->payload_bytes > question->our_pmtu)
		return false;
	if (!rp_path_probe_read(question->payload, question->payload_bytes, probe))
		return false;
	if (!is_question(probe->kind))
		return false;
	return probe->qpn > RP_CM_QPN && probe->return_port >= RP_FIRST_SOURCE_PORT;
}

/* Records the arrival of @probe, and turns it into its answer. */
static void answer_question(struct rp_path_answers *answers,
			    const struct rp_path_question *question, struct rp_path_probe *probe)
{
	struct rp_path_run *run = find_run(answers, &question->back.dgid, probe->run);

	answers->probes++;
	run->used_at = answers->probes;
	if (probe->id < RP_PATH_PROBE_IDS)
		rp_bit_set(run->arrived, probe->id);
	probe->kind = RP_PATH_ANSWER;
	probe->pmtu = question->our_pmtu;
	probe->epoch = run->epoch;
	probe->unsent = (uint16_t)rp_min(run->unsent, UINT16_MAX);
	probe->damaged = run->damaged;
	fill_window(run, probe);
}

static void answer_with_piece(struct rp_path_answers *answers, uint64_t now_ns,
			      struct rp_path_probe *probe)
{
	probe->kind = RP_PATH_SNAPSHOT_ANSWER;
	probe->piece = rp_shared_snapshot_piece(answers->snapshot, probe->id, now_ns);
}

bool rp_path_answer(struct rp_path_answers *answers, const struct rp_path_question *question,
		    uint8_t payload[RP_PMTU_MAX], struct rp_packet *answer)
{
	struct rp_path back = question->back;
	struct rp_path_probe probe;
	uint32_t client_qpn;

	if (!read_question(question, &probe))
		return false;
	client_qpn = probe.qpn;
	rp_path_set_port(&back, probe.return_port);
	back.dscp = probe.traffic_class >> 2;
	back.ecn = probe.traffic_class & RP_ECN_CE;
	if (probe.hop_limit) {
		back.hop_limit = (uint8_t)rp_min(probe.hop_limit, back.hop_limit);
		rp_hop_errors_expect(&answers->errors, &back, probe.run, question->now_ns);
	}

	if (probe.kind == RP_PATH_QUESTION)
		answer_question(answers, question, &probe);
	else if (probe.kind == RP_PATH_SNAPSHOT_QUESTION)
		answer_with_piece(answers, question->now_ns, &probe);
	else
		rp_hop_errors_answer(&answers->errors, &back.dgid, &probe, question->now_ns);
	probe.qpn = question->our_qpn;
	probe.traffic_class = question->traffic_class;
	rp_path_probe_packet(&back, client_qpn, &probe, payload, question->payload_bytes, answer);
	return true;
}

void rp_path_answers_count_damage(struct rp_path_answers *answers, const struct rp_gid *client)
{
	struct rp_path_run *run;

	RP_FOR_EACH(run, answers->runs)
		if (rp_gid_equal(&run->client, client))
			run->damaged++;
}

void rp_path_answers_count_unsent(struct rp_path_answers *answers)
{
	struct rp_path_run *run;

	RP_FOR_EACH(run, answers->runs)
		if (run->used_at == answers->probes)
			run->unsent++;
}

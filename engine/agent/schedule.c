#include "agent/schedule.h"

#include "base/random.h"

#define SHORT_TRIAL_PROBES_MAX 7

bool rp_trial_is_counted(const struct rp_endpoint *end, const struct rp_trial *trial)
{
	return end->context && !trial->flow.peer_qpn && trial->flow.sport;
}

/* The first probe may wait for ARP, and a request is timed only until the next one leaves. */
bool rp_trial_times_probe(const struct rp_trial *trial, uint8_t number)
{
	bool is_short = trial->probes <= SHORT_TRIAL_PROBES_MAX;
	bool is_last = number == trial->probes - 1;

	if (!trial->flow.peer_qpn)
		return is_last || !is_short;
	if (number == trial->probes / 2)
		return true;
	return !is_short && (is_last || number == trial->probes / 4);
}

static void begin_pass(struct rp_schedule *schedule)
{
	uint32_t count = 0;

	RP_EACH(trial, schedule->trials) {
		uint64_t probes =
			rp_min(schedule->order->trials.at[*trial].probes, RP_TRIAL_PROBES_MAX);

		if (schedule->number < probes)
			schedule->trials.at[count++] = *trial;
	}
	schedule->trials.count = count;
	schedule->next = 0;
	rp_random_shuffle(&schedule->random, schedule->trials.at, count);
}

bool rp_schedule_init(struct rp_schedule *schedule, struct rp_endpoint *end,
		      const struct rp_order *order, bool are_counted)
{
	*schedule = (struct rp_schedule){ .order = order, .random = rp_random(&end->random) };
	RP_EACH(trial, order->trials) {
		uint16_t *place;

		if (trial->flow.nic != end->index || rp_trial_is_counted(end, trial) != are_counted)
			continue;
		place = rp_list_add(&schedule->trials);
		if (!place)
			return false;
		*place = (uint16_t)(trial - order->trials.at);
	}
	begin_pass(schedule);
	return true;
}

void rp_schedule_free(struct rp_schedule *schedule)
{
	rp_list_free(&schedule->trials.any);
}

struct rp_scheduled_probe rp_schedule_take(struct rp_schedule *schedule)
{
	struct rp_scheduled_probe probe = { .trial = schedule->trials.at[schedule->next],
					    .number = schedule->number };

	schedule->next++;
	if (schedule->next == schedule->trials.count) {
		schedule->number++;
		begin_pass(schedule);
	}
	return probe;
}

bool rp_trial_record_send(struct rp_trial_result *result, uint8_t number, int failure)
{
	if (!failure) {
		result->sent |= UINT64_C(1) << number;
	} else if (failure != -EADDRINUSE) {
		result->unsent |= UINT64_C(1) << number;
		result->error = (uint32_t)-failure;
	}
	return !failure;
}

void rp_trial_record_rtt(struct rp_trial_result *result, uint64_t rtt_ns)
{
	if (!rtt_ns || rtt_ns > UINT32_MAX)
		return;
	if (!result->rtt_ns || rtt_ns < result->rtt_ns)
		result->rtt_ns = (uint32_t)rtt_ns;
}

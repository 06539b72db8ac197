#include "agent/late_rejects.h"

#define LATE_NS (2 * RP_SECOND) /* a peer repeats ARP after one second */

void rp_late_rejects_add_loss(struct rp_late_rejects *late, struct rp_lost_request loss,
			      bool was_expected)
{
	struct rp_lost_requests *losses = was_expected ? &late->expected : &late->unexpected;

	losses->ring[losses->count++ % RP_LOSSES_KEPT] = loss;
	late->last_loss_ns = loss.sent_ns;
}

bool rp_late_rejects_may_come(const struct rp_late_rejects *late, uint64_t now_ns)
{
	return late->last_loss_ns && now_ns < late->last_loss_ns + LATE_NS;
}

void rp_late_rejects_strike(struct rp_late_rejects *late, struct rp_scheduled_probe probe)
{
	late->results[probe.trial].sent &= ~(UINT64_C(1) << probe.number);
}

static void strike_recent(struct rp_late_rejects *late, struct rp_lost_requests *losses,
			  uint64_t now_ns)
{
	struct rp_lost_request *loss;

	RP_FOR_EACH(loss, losses->ring) {
		if (!loss->sent_ns || now_ns >= loss->sent_ns + LATE_NS)
			continue;
		rp_late_rejects_strike(late, loss->probe);
		loss->sent_ns = 0;
		late->struck++;
	}
}

void rp_late_rejects_suspect(struct rp_late_rejects *late, uint64_t now_ns)
{
	strike_recent(late, &late->unexpected, now_ns);
}

bool rp_late_rejects_take(struct rp_late_rejects *late, uint64_t rejects, uint64_t now_ns)
{
	late->surplus += rejects;
	strike_recent(late, &late->unexpected, now_ns);
	if (late->surplus > late->struck)
		strike_recent(late, &late->expected, now_ns);
	return late->surplus <= late->struck && rp_late_rejects_may_come(late, now_ns);
}

#include "rc/dcqcn.h"

#include <math.h>

/* The paper's parameters. */
#define ALPHA_GAIN     (1.0 / 256)
#define STEP_NS	       (55 * RP_US)
#define STEP_BYTES     10000000
#define RECOVERY_STEPS 5
#define INCREASE       (40 * RP_MBIT_PER_SECOND)

#define CREDIT_NS (20 * RP_US) /* after a pause, it sends so much at once */
#define PERIOD_NS RP_MS
#define LIFT_NS	  (50 * RP_MS) /* a limit that has had no effect for so long is lifted */

static void cut(struct rp_dcqcn *dcqcn, uint64_t now_ns)
{
	dcqcn->target = dcqcn->rate;
	dcqcn->rate = fmax(dcqcn->rate * (1 - dcqcn->alpha / 2), dcqcn->least_rate);
	dcqcn->alpha += ALPHA_GAIN * (1 - dcqcn->alpha);
	dcqcn->is_notified = false;
	dcqcn->has_progress = false;
	dcqcn->cut_ns = now_ns;
	dcqcn->stepped_ns = now_ns;
	dcqcn->timer_steps = 0;
	dcqcn->byte_steps = 0;
	dcqcn->unstepped_bytes = 0;
}

/* A NIC starts from its link's rate. Software may be far slower, so we start from our own. */
static void begin_limit(struct rp_dcqcn *dcqcn, uint64_t now_ns)
{
	uint64_t bytes = dcqcn->earlier.bytes + dcqcn->latest.bytes;
	uint64_t ns = rp_max(rp_excess(now_ns, dcqcn->earlier.start_ns), 1);

	dcqcn->rate = fmax(rp_ratio(bytes, ns), dcqcn->least_rate);
	dcqcn->alpha = 1;
	dcqcn->credit_bytes = 0;
	dcqcn->credited_ns = now_ns;
}

bool rp_dcqcn_notify(struct rp_dcqcn *dcqcn, uint64_t now_ns)
{
	if (dcqcn->least_rate == 0)
		return false;
	if (!rp_dcqcn_has_limit(dcqcn)) {
		begin_limit(dcqcn, now_ns);
	} else if (now_ns < dcqcn->cut_ns + RP_CNP_INTERVAL_NS) {
		dcqcn->is_notified = true;
		return false;
	}
	cut(dcqcn, now_ns);
	return true;
}

/* The target rises only while the limit is in use. Otherwise the next cuts would do nothing. */
static void increase(struct rp_dcqcn *dcqcn)
{
	uint64_t fewer = rp_min(dcqcn->timer_steps, dcqcn->byte_steps);
	uint64_t more = rp_max(dcqcn->timer_steps, dcqcn->byte_steps);
	bool is_in_use = dcqcn->waited_ns >= dcqcn->stepped_ns;

	if (is_in_use && more > RECOVERY_STEPS)
		dcqcn->target += INCREASE * (double)rp_max(rp_excess(fewer, RECOVERY_STEPS), 1);
	dcqcn->rate = (dcqcn->rate + dcqcn->target) / 2;
}

static void add_credit(struct rp_dcqcn *dcqcn, uint64_t now_ns)
{
	double earned = dcqcn->rate * (double)rp_excess(now_ns, dcqcn->credited_ns);

	dcqcn->credit_bytes = fmin(dcqcn->credit_bytes + earned, dcqcn->rate * CREDIT_NS);
	dcqcn->credited_ns = rp_max(dcqcn->credited_ns, now_ns);
}

bool rp_dcqcn_advance(struct rp_dcqcn *dcqcn, uint64_t now_ns)
{
	add_credit(dcqcn, now_ns);
	if (dcqcn->credit_bytes < 0)
		dcqcn->waited_ns = now_ns;
	if (dcqcn->is_notified)
		return rp_dcqcn_notify(dcqcn, now_ns);
	if (dcqcn->unstepped_bytes >= STEP_BYTES) {
		dcqcn->unstepped_bytes = 0;
		dcqcn->byte_steps++;
		increase(dcqcn);
	}
	if (dcqcn->has_progress && now_ns >= dcqcn->stepped_ns + STEP_NS) {
		dcqcn->has_progress = false;
		dcqcn->timer_steps++;
		dcqcn->alpha *= 1 - ALPHA_GAIN;
		increase(dcqcn);
		dcqcn->stepped_ns = now_ns;
	}
	if (now_ns >= rp_max(dcqcn->cut_ns, dcqcn->waited_ns) + LIFT_NS)
		dcqcn->rate = 0;
	return false;
}

unsigned int rp_dcqcn_allowance(const struct rp_dcqcn *dcqcn, uint64_t bytes, unsigned int wanted)
{
	if (!rp_dcqcn_has_limit(dcqcn))
		return wanted;
	if (dcqcn->credit_bytes < 0)
		return 0;
	return (unsigned int)rp_min(1 + (uint64_t)dcqcn->credit_bytes / bytes, wanted);
}

void rp_dcqcn_count(struct rp_dcqcn *dcqcn, uint64_t now_ns, uint64_t sent_bytes)
{
	uint64_t age_ns = now_ns - dcqcn->latest.start_ns;

	if (rp_unlikely(age_ns >= PERIOD_NS)) {
		dcqcn->earlier = dcqcn->latest;
		dcqcn->latest = (struct rp_dcqcn_period){ .start_ns = now_ns };
		if (age_ns >= 2 * PERIOD_NS) /* a pause says nothing about the rate */
			dcqcn->earlier = dcqcn->latest;
	}
	dcqcn->latest.bytes += sent_bytes;
	if (rp_unlikely(rp_dcqcn_has_limit(dcqcn))) {
		dcqcn->credit_bytes -= (double)sent_bytes;
		dcqcn->unstepped_bytes += sent_bytes;
	}
}

#include "measure/nic_matcher.h"

#include <string.h>

/* Two good clocks differ by far less, and a wrong rate by far more. */
#define ROUND_TRIP_TOLERANCE 0.001
#define RATE_TOLERANCE	     0.01

void rp_nic_matcher_init(struct rp_nic_matcher *matcher, struct rp_nic_clock clock,
			 struct rp_histogram *rtt, struct rp_histogram *host)
{
	memset(matcher, 0, sizeof(*matcher));
	matcher->clock = clock;
	matcher->rtt = rtt;
	matcher->host = host;
	rp_histogram_clear(rtt);
	rp_histogram_clear(host);
}

/* NULL if a later probe has taken its place. */
static struct rp_nic_probe *find_probe(struct rp_nic_matcher *matcher, uint64_t number)
{
	struct rp_nic_probe *probe = &matcher->slots[number % RP_NIC_MATCHER_SLOTS];

	if (probe->number > number)
		return NULL;
	if (probe->number < number)
		*probe = (struct rp_nic_probe){ .number = number };
	return probe;
}

/* The most that a right clock can show for a time of @ns. */
static double longest_reading(struct rp_nic_clock clock, uint64_t ns, double tolerance)
{
	return (double)ns * (1 + tolerance) + rp_nic_clock_ns(clock, 1);
}

static bool may_wrap_within(struct rp_nic_clock clock, uint64_t ns)
{
	return longest_reading(clock, ns, RATE_TOLERANCE) >= rp_nic_clock_ns(clock, clock.mask);
}

/*
 * A probe left at some time within its software round trip. That bounds the time between two
 * probes from both sides, which shows a slow clock too, and the more tightly the longer the run.
 */
static enum rp_clock_fault check_rate(struct rp_nic_matcher *matcher,
				      const struct rp_nic_probe *probe)
{
	const struct rp_nic_probe *reference = &matcher->reference;
	struct rp_nic_clock clock = matcher->clock;
	uint64_t least_ns = rp_excess(probe->from_ns, reference->arrival_ns);
	uint64_t most_ns = rp_excess(probe->arrival_ns, reference->from_ns);
	double nic_ns = rp_nic_clock_between(clock, reference->sent_ticks, probe->sent_ticks);

	if (!reference->is_timed || may_wrap_within(clock, most_ns)) {
		matcher->reference = *probe;
		return RP_CLOCK_PLAUSIBLE;
	}
	if (probe->number < reference->number)
		return RP_CLOCK_PLAUSIBLE;
	if (nic_ns > longest_reading(clock, most_ns, RATE_TOLERANCE))
		return RP_CLOCK_TOO_FAST;
	if (nic_ns + rp_nic_clock_ns(clock, 1) < (double)least_ns * (1 - RATE_TOLERANCE))
		return RP_CLOCK_TOO_SLOW;
	return RP_CLOCK_PLAUSIBLE;
}

static void add_sample(struct rp_nic_matcher *matcher, const struct rp_nic_probe *probe)
{
	struct rp_nic_clock clock = matcher->clock;
	uint64_t software_ns = probe->arrival_ns - probe->from_ns, rtt_ns;
	double nic_ns = rp_nic_clock_between(clock, probe->sent_ticks, probe->answered_ticks);

	if (may_wrap_within(clock, software_ns)) {
		matcher->too_long++;
		return;
	}
	if (nic_ns == 0)
		matcher->fault = RP_CLOCK_STANDS_STILL;
	else if (nic_ns > longest_reading(clock, software_ns, ROUND_TRIP_TOLERANCE))
		matcher->fault = RP_CLOCK_TOO_FAST;
	else
		matcher->fault = check_rate(matcher, probe);
	if (matcher->fault)
		return;
	rtt_ns = rp_min((uint64_t)(nic_ns + 0.5), software_ns);
	rp_histogram_add(matcher->rtt, rtt_ns);
	rp_histogram_add(matcher->host, software_ns - rtt_ns);
}

static void finish_if_complete(struct rp_nic_matcher *matcher, const struct rp_nic_probe *probe)
{
	if (!probe->is_timed || !probe->has_sent || !probe->has_answer)
		return;
	matcher->paired++;
	if (!matcher->fault)
		add_sample(matcher, probe);
}

void rp_nic_matcher_sent(struct rp_nic_matcher *matcher, uint64_t number, uint64_t ticks)
{
	struct rp_nic_probe *probe = find_probe(matcher, number);

	if (!probe || probe->has_sent)
		return;
	probe->has_sent = true;
	probe->sent_ticks = ticks;
	finish_if_complete(matcher, probe);
}

void rp_nic_matcher_answered(struct rp_nic_matcher *matcher, uint64_t number, uint64_t ticks)
{
	struct rp_nic_probe *probe = find_probe(matcher, number);

	if (!probe || probe->has_answer)
		return;
	probe->has_answer = true;
	probe->answered_ticks = ticks;
	finish_if_complete(matcher, probe);
}

void rp_nic_matcher_timed(struct rp_nic_matcher *matcher, uint64_t number, uint64_t from_ns,
			  uint64_t arrival_ns)
{
	struct rp_nic_probe *probe = find_probe(matcher, number);

	if (!probe || probe->is_timed)
		return;
	matcher->timed++;
	probe->is_timed = true;
	probe->from_ns = from_ns;
	probe->arrival_ns = arrival_ns;
	finish_if_complete(matcher, probe);
}

/* Causes of a fault of the wire that are likelier than a broken cable. */
#include "verdict/cluster_wire.h"

#define EXPECTED_LOSSES_MIN 10 /* among the fresh probes, at the first rate */
#define STOPPED_FACTOR	    5

struct rp_counts rp_first_counts(const struct rp_wire_fault *fault)
{
	struct rp_counts first = { fault->there->probes.sent - fault->there->fresh.sent,
				   fault->there->probes.lost - fault->there->fresh.lost };

	/* A watch has left out the later ones. */
	if (fault->there->history.has_stopped)
		return fault->there->probes;
	if (fault->back) {
		first.sent += fault->back->probes.sent - fault->back->fresh.sent;
		first.lost += fault->back->probes.lost - fault->back->fresh.lost;
	}
	return first;
}

static bool has_stopped(const struct rp_cluster_fault *fault)
{
	struct rp_counts first = rp_first_counts(&(struct rp_wire_fault){ .there = fault });
	double expected = rp_ratio(first.lost, first.sent) * (double)fault->fresh.sent;

	if (fault->history.first_ns)
		return fault->symptom == RP_LOSES_FRAMES && fault->history.has_stopped;
	return fault->symptom == RP_LOSES_FRAMES && expected >= EXPECTED_LOSSES_MIN &&
	       STOPPED_FACTOR * (double)fault->fresh.lost <= expected;
}

bool rp_loss_has_stopped(const struct rp_wire_fault *fault)
{
	return has_stopped(fault->there) && (!fault->back || has_stopped(fault->back));
}

bool rp_may_lack_route(const struct rp_cluster *cluster, const struct rp_wire_fault *fault)
{
	const struct rp_cluster_fault *there = fault->there;
	const struct rp_cluster_link *link = rp_fault_link(cluster, there);

	if (!link || link->from.nic == RP_NO_INDEX || there->symptom != RP_LOSES_FRAMES)
		return false;
	return rp_loses_all(there) && !there->is_proven && !fault->back && there->sample_count;
}

static bool is_dead(const struct rp_cluster_nic *nic)
{
	return nic->out.sent && nic->out.lost == nic->out.sent && nic->in.lost == nic->in.sent;
}

uint32_t rp_swapped_with(const struct rp_cluster *cluster, const struct rp_cluster_finding *finding)
{
	const struct rp_cluster_nic *nic;

	if (finding->nic == RP_NO_INDEX || finding->is.cause != RP_CAUSE_UNREACHABLE)
		return RP_NO_INDEX;
	nic = &cluster->nics.at[finding->nic];
	for (uint32_t index = 0; is_dead(nic) && index < cluster->nics.count; index++) {
		const struct rp_cluster_nic *other = &cluster->nics.at[index];

		if (other->host == nic->host && other->rail != nic->rail && is_dead(other))
			return index;
	}
	return RP_NO_INDEX;
}

uint32_t rp_only_own_nic(const struct rp_cluster *cluster, const struct rp_cluster_finding *finding)
{
	uint32_t sender = RP_NO_INDEX;

	if (!cluster->settings.from_one_host || finding->fault->site.kind != RP_EVERYWHERE)
		return RP_NO_INDEX;
	/* The echoes have crossed that cable. */
	if (finding->is.cause == RP_CAUSE_ROCE_FILTERED)
		return RP_NO_INDEX;
	RP_EACH(flow, cluster->flows) {
		if (!flow->probes.sent)
			continue;
		if (sender != RP_NO_INDEX && sender != flow->from)
			return RP_NO_INDEX;
		sender = flow->from;
	}
	return sender;
}

static bool shares_subnet(const struct rp_cluster *cluster, uint32_t index)
{
	const struct rp_cluster_nic *nic = &cluster->nics.at[index];

	RP_EACH(fault, cluster->hosts.at[nic->host].report.faults)
		if (fault->cause == RP_CAUSE_SHARED_SUBNET && fault->nic == nic->index_on_host)
			return true;
	return false;
}

/* A wrong MAC sends frames to the host's other NIC. It cannot single out a link between routers. */
bool rp_follows_from_shared_subnet(const struct rp_cluster *cluster,
				   const struct rp_cluster_fault *fault)
{
	const struct rp_cluster_link *link = rp_fault_link(cluster, fault);

	if (rp_is_rewrite(fault) || fault->site.kind == RP_AT_ROUTER)
		return false;
	if (link)
		return rp_link_nic(link) != RP_NO_INDEX &&
		       shares_subnet(cluster, rp_link_nic(link));
	for (unsigned int i = 0; i < fault->sample_count; i++)
		if (!shares_subnet(cluster, cluster->flows.at[fault->sample[i]].to))
			return false;
	return fault->sample_count > 0;
}

void rp_cite_shared_subnet_losses(struct rp_judging *judging, struct rp_counts probes)
{
	RP_EACH(finding, judging->report->findings) {
		if (finding->is.cause != RP_CAUSE_SHARED_SUBNET)
			continue;
		rp_finding_count(&finding->is, probes.sent, probes.lost);
		rp_finding_cite(&finding->is,
				"On the affected flows of those NICs, %" PRIu64 " of %" PRIu64
				" probes were lost. A fault of their cables would look the same, "
				"so repeat the check after the repair.",
				probes.lost, probes.sent);
	}
}

/*
 * Where no RoCE passes anywhere, no good cable serves as a control. The localiser must then blame
 * every NIC, although one filter or one missing route is the simpler cause.
 */
#include "verdict/cluster_wire.h"

struct rp_counts rp_echo_counts(const struct rp_cluster *cluster)
{
	struct rp_counts echoes = { 0 };

	RP_EACH(flow, cluster->flows)
		if (!flow->sport)
			rp_counts_add(&echoes, flow->probes);
	return echoes;
}

/* True unless the traces or a single NIC explain the silence better. */
static bool blames_only_ends(const struct rp_cluster *cluster)
{
	struct rp_counts echoes = rp_echo_counts(cluster);
	uint32_t first_nic = RP_NO_INDEX;
	bool has_several_nics = false;

	RP_EACH(fault, cluster->faults) {
		uint32_t nic;

		if (fault->symptom != RP_LOSES_FRAMES)
			continue;
		if (fault->site.kind == RP_AT_ROUTER)
			return false;
		if (fault->site.kind != RP_AT_LINK)
			continue;
		nic = rp_link_nic(&cluster->links.at[fault->site.index]);
		if (nic == RP_NO_INDEX)
			return false;
		if (first_nic == RP_NO_INDEX)
			first_nic = nic;
		if (nic != first_nic)
			has_several_nics = true;
	}
	return has_several_nics || echoes.lost < echoes.sent;
}

bool rp_find_total_loss(const struct rp_cluster *cluster, struct rp_cluster_fault *fault)
{
	*fault =
		(struct rp_cluster_fault){ .symptom = RP_LOSES_FRAMES, .site.kind = RP_EVERYWHERE };
	for (uint32_t index = 0; index < cluster->flows.count; index++) {
		const struct rp_cluster_flow *flow = &cluster->flows.at[index];

		if (!flow->sport || !flow->probes.sent)
			continue;
		if (flow->probes.lost < flow->probes.sent || flow->small.lost < flow->small.sent)
			return false;
		fault->flows++;
		fault->bad_flows++;
		rp_counts_add(&fault->probes, flow->probes);
		rp_counts_add(&fault->small, flow->small);
		if (fault->sample_count < RP_SAMPLE_FLOWS)
			fault->sample[fault->sample_count++] = index;
	}
	return fault->flows && blames_only_ends(cluster);
}

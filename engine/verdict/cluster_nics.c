/* NICs that could not be opened, and addresses that clash with those of other hosts. */
#include <stdlib.h>

#include "verdict/cluster_rules.h"

#define COMMON_ADDRESS_NICS 3

static bool has_error(const struct rp_cluster *cluster, const struct rp_cluster_nic *nic)
{
	return nic->error[0] && cluster->hosts.at[nic->host].state != RP_TASK_IS_SPARE;
}

static void report_errors(struct rp_judging *judging, const struct rp_indexes *nics)
{
	const struct rp_cluster *cluster = judging->cluster;
	struct rp_nic_words words = rp_nic_words(cluster, nics->at[0]);
	struct rp_cluster_finding *finding = rp_cluster_add(
		judging, RP_CAUSE_NO_CAPABILITY, RP_LIKELY,
		"rdmapkt could not open %s for its probes.", rp_nics_text(cluster, nics).s);

	rp_list_nics(judging, finding, nics);
	for (size_t i = 0; i < rp_min(nics->count, RP_CITED_MAX); i++) {
		const char *error = cluster->nics.at[nics->at[i]].error;

		if (!i || strcmp(error, cluster->nics.at[nics->at[i - 1]].error) != 0)
			rp_finding_cite(&finding->is, "%s: %s",
					rp_nic_label(cluster, nics->at[i]).s, error);
	}
	rp_finding_cite(&finding->is, "So %zu of %zu NICs could not take part.", nics->count,
			cluster->nics.count);
	rp_finding_advise(&finding->is,
			  "Remove the cause of that error. 'rdmapkt doctor -d %s' on %s shows the "
			  "rights and limits, if you start it with the same launcher.",
			  words.device.s, words.host.s);
}

static struct rp_phrase twins_text(const struct rp_cluster *cluster, uint32_t nic)
{
	const struct rp_cluster_nic *it = &cluster->nics.at[nic];

	return rp_phrase("%s and %s both have the address %s.",
			 rp_nic_label(cluster, (uint32_t)rp_min(nic, it->twin)).s,
			 rp_nic_label(cluster, (uint32_t)rp_max(nic, it->twin)).s,
			 rp_gid_text(&it->is.address).s);
}

/* Where two NICs name each other, this is true for only one of them. */
static bool stands_for_twins(const struct rp_cluster *cluster, const struct rp_cluster_nic *nic)
{
	uint32_t index = (uint32_t)(nic - cluster->nics.at);

	if (nic->twin == RP_NO_INDEX)
		return false;
	return nic->twin < index || cluster->nics.at[nic->twin].twin != index;
}

/* Many hosts have one address by design, such as that of the link to their BMC. */
static bool is_common_address(const struct rp_cluster *cluster, const struct rp_gid *address)
{
	unsigned int count = 0;

	RP_EACH(nic, cluster->nics) {
		count += rp_gid_equal(&nic->is.address, address);
		if (count == COMMON_ADDRESS_NICS)
			return true;
	}
	return false;
}

static bool is_faulty_twin(const struct rp_cluster *cluster, const struct rp_cluster_nic *nic)
{
	if (!stands_for_twins(cluster, nic))
		return false;
	if (nic->is.device[0] || cluster->nics.at[nic->twin].is.device[0])
		return true;
	return !is_common_address(cluster, &nic->is.address);
}

static bool is_intended_twin(const struct rp_cluster *cluster, const struct rp_cluster_nic *nic)
{
	return stands_for_twins(cluster, nic) && !is_faulty_twin(cluster, nic);
}

static void list_twins(struct rp_judging *judging, struct rp_cluster_finding *finding,
		       const struct rp_indexes *nics)
{
	const struct rp_cluster *cluster = judging->cluster;
	bool *is_twin = rp_judging_calloc(judging, cluster->nics.count, sizeof(*is_twin));

	if (!is_twin)
		return;
	RP_EACH(nic, *nics) {
		is_twin[*nic] = true;
		is_twin[cluster->nics.at[*nic].twin] = true;
	}
	for (uint32_t nic = 0; nic < cluster->nics.count; nic++) {
		if (!is_twin[nic])
			continue;
		rp_list_nic(judging, finding, nic);
		rp_list_host(judging, finding, cluster->nics.at[nic].host);
	}
	free(is_twin);
}

static void report_twins(struct rp_judging *judging, const struct rp_indexes *nics)
{
	const struct rp_cluster *cluster = judging->cluster;
	struct rp_nic_words words = rp_nic_words(cluster, nics->at[0]);
	struct rp_cluster_finding *finding = rp_cluster_add(
		judging, RP_CAUSE_DUPLICATE_ADDRESS, RP_PROVEN,
		"%s Frames to it can reach only one of them.", twins_text(cluster, nics->at[0]).s);

	list_twins(judging, finding, nics);
	rp_finding_cite(&finding->is, "In all, %zu of %zu NICs share an address with another NIC.",
			finding->nics.count, cluster->nics.count);
	for (size_t i = 1; i < rp_min(nics->count, RP_CITED_MAX); i++)
		rp_finding_cite(&finding->is, "%s", twins_text(cluster, nics->at[i]).s);
	rp_finding_advise(
		&finding->is,
		"Give each NIC an address of its own. Begin with 'ip address show dev %s' "
		"on %s.",
		words.netdev.s, words.host.s);
}

static void note_twins(struct rp_judging *judging, const struct rp_indexes *nics)
{
	struct rp_phrase more = { "" };

	if (nics->count > 1)
		more = rp_phrase(" In all, an address repeats %zu times.", nics->count);
	rp_report_note(&judging->report->report, "duplicate-address",
		       "%s%s These are plain interfaces, and may be private to their hosts.",
		       twins_text(judging->cluster, nics->at[0]).s, more.s);
}

/* Of one rail. Item 1 is for IPv4. */
struct families {
	uint32_t nics[2], probed[2];
};

static bool has_family(const struct rp_cluster *cluster, const struct rp_cluster_nic *nic)
{
	return nic->rail < cluster->rails && !rp_gid_is_zero(&nic->is.address);
}

static bool uses_ipv4(const struct families *families)
{
	if (families->probed[0] != families->probed[1])
		return families->probed[1] > families->probed[0];
	return families->nics[1] >= families->nics[0];
}

static void report_families(struct rp_judging *judging, const struct rp_indexes *nics,
			    const struct families *of_rails)
{
	const struct rp_cluster *cluster = judging->cluster;
	const struct rp_cluster_nic *first = &cluster->nics.at[nics->at[0]];
	const struct families *families = &of_rails[first->rail];
	const char *usual = uses_ipv4(families) ? "IPv4" : "IPv6";
	struct rp_cluster_finding *finding = rp_cluster_add(
		judging, RP_CAUSE_GID_MISMATCH, RP_PROVEN,
		"The rest of the rail cannot reach %s, because the address families differ.",
		rp_nics_text(cluster, nics).s);

	rp_list_nics(judging, finding, nics);
	rp_finding_cite(&finding->is, "%s has the %s address %s, while rail %u has %s with %s.",
			rp_nic_label(cluster, nics->at[0]).s,
			rp_gid_family_name(&first->is.address), rp_gid_text(&first->is.address).s,
			first->rail, rp_phrase_count(families->nics[uses_ipv4(families)], "NIC").s,
			usual);
	rp_finding_advise(&finding->is,
			  "Give %s an %s address. If it has one, choose the same family everywhere "
			  "with -x or --ipv6.%s",
			  rp_nic_label(cluster, nics->at[0]).s, usual, rp_likewise_text(finding));
}

static void judge_families(struct rp_judging *judging)
{
	const struct rp_cluster *cluster = judging->cluster;
	struct families *of_rails = rp_judging_calloc(judging, cluster->rails, sizeof(*of_rails));
	struct rp_indexes nics = { 0 };

	if (!of_rails)
		return;
	RP_EACH(nic, cluster->nics) {
		bool is_ipv4 = rp_gid_is_ipv4(&nic->is.address);

		if (!has_family(cluster, nic))
			continue;
		of_rails[nic->rail].nics[is_ipv4]++;
		if (nic->in.sent || nic->out.sent)
			of_rails[nic->rail].probed[is_ipv4]++;
	}
	for (uint32_t index = 0; index < cluster->nics.count; index++) {
		const struct rp_cluster_nic *nic = &cluster->nics.at[index];

		if (has_family(cluster, nic) &&
		    rp_gid_is_ipv4(&nic->is.address) != uses_ipv4(&of_rails[nic->rail]))
			rp_indexes_add(judging, &nics, index);
	}
	if (nics.count)
		report_families(judging, &nics, of_rails);
	rp_list_free(&nics.any);
	free(of_rails);
}

/* With --hosts, the NICs of this host come first. */
static bool is_peer_of_other_family(const struct rp_cluster *cluster,
				    const struct rp_cluster_nic *peer)
{
	bool has_own_nic = false;

	if (cluster->hosts.at[peer->host].state != RP_TASK_NOT_NEEDED || peer->rail != RP_NO_INDEX)
		return false;
	RP_EACH(own, cluster->nics) {
		if (own->host)
			break;
		if (own->rail == RP_NO_INDEX)
			continue;
		if (rp_gid_is_ipv4(&own->is.address) == rp_gid_is_ipv4(&peer->is.address))
			return false;
		has_own_nic = true;
	}
	return has_own_nic;
}

static void report_peer_families(struct rp_judging *judging, const struct rp_indexes *nics)
{
	const struct rp_cluster *cluster = judging->cluster;
	const struct rp_gid *address = &cluster->nics.at[nics->at[0]].is.address;
	struct rp_cluster_finding *finding =
		rp_cluster_add(judging, RP_CAUSE_GID_MISMATCH, RP_PROVEN,
			       "This host cannot probe %s, because the address families differ.",
			       rp_nics_text(cluster, nics).s);

	rp_list_nics(judging, finding, nics);
	rp_finding_cite(
		&finding->is,
		"The list has %s for %s, such as %s. No NIC here uses that family in this check.",
		rp_gid_family_name(address), rp_phrase_count(nics->count, "peer").s,
		rp_gid_text(address).s);
	rp_finding_advise(
		&finding->is,
		"List addresses of one family, and choose that family here with -x or --ipv6.");
}

void rp_judge_nic_setup(struct rp_judging *judging)
{
	rp_judge_nics(judging, has_error, report_errors);
	judge_families(judging);
	rp_judge_nics(judging, is_peer_of_other_family, report_peer_families);
	rp_judge_nics(judging, is_faulty_twin, report_twins);
	rp_judge_nics(judging, is_intended_twin, note_twins);
}

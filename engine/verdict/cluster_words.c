/* How the findings of fabric name hosts and NICs. */
#include "verdict/cluster_rules.h"
#include "wire/path.h"

#define NAMED_MAX	 4
#define NAMED_TEXT_BYTES 120 /* after so many, the rest are only counted */

static struct rp_phrase
list_text(const struct rp_cluster *cluster, const struct rp_indexes *indexes, const char *noun,
	  struct rp_phrase (*label)(const struct rp_cluster *cluster, uint32_t index))
{
	struct rp_phrase text = label(cluster, indexes->at[0]);
	size_t named = 1;

	if (indexes->count == 1)
		return text;
	while (named + 1 < rp_min(indexes->count, NAMED_MAX) && strlen(text.s) < NAMED_TEXT_BYTES)
		rp_phrase_add(&text, "%s", label(cluster, indexes->at[named++]).s);
	if (named + 1 == indexes->count)
		return rp_phrase("%s and %s", text.s, label(cluster, indexes->at[named]).s);
	return rp_phrase("%s and %zu more %s", text.s, indexes->count - named, noun);
}

struct rp_phrase rp_hosts_text(const struct rp_cluster *cluster, const struct rp_indexes *hosts)
{
	if (!hosts->count)
		return rp_phrase("no host");
	return list_text(cluster, hosts, "hosts", rp_host_label);
}

struct rp_phrase rp_nics_text(const struct rp_cluster *cluster, const struct rp_indexes *nics)
{
	if (!nics->count)
		return rp_phrase("no NIC");
	return list_text(cluster, nics, "NICs", rp_nic_label);
}

struct rp_nic_words rp_nic_words(const struct rp_cluster *cluster, uint32_t nic)
{
	const struct rp_cluster_nic *it = &cluster->nics.at[nic];
	struct rp_nic_words words = {
		.host = rp_host_label(cluster, it->host),
		.device = rp_shell_word(rp_nic_name(&it->is)),
		.netdev = rp_phrase("NETDEV"),
	};

	if (it->is.netdev[0])
		words.netdev = rp_shell_word(it->is.netdev);
	if (it->is.device[0] && it->is.port > 1)
		words.device = rp_phrase("%s -i %u", words.device.s, it->is.port);
	return words;
}

uint32_t rp_mtu_for(const struct rp_gid *address, uint32_t roce_mtu)
{
	const struct rp_path path = { .sgid = *address, .dgid = *address };

	return rp_path_mtu_needed(&path, roce_mtu);
}

const char *rp_likewise_text(const struct rp_cluster_finding *finding)
{
	if (finding->hosts.count > 1)
		return " Do likewise on the other hosts.";
	if (finding->nics.count > 1)
		return " Do likewise for its other NICs.";
	return "";
}

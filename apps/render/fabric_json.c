#include "render/fabric_json.h"

#include <inttypes.h>

#include "base/utf8.h"
#include "wire/path_probe.h"

#define ECN_MASK 3

json_t *json_tidy_text(const char *text)
{
	struct rp_phrase tidy;

	if (!text || !text[0])
		return json_null();
	tidy = rp_phrase("%s", text);
	rp_utf8_tidy(tidy.s);
	return json_string(tidy.s);
}

static json_t *json_counts(struct rp_counts counts)
{
	return json_pack("{so so}", "sent", json_count(counts.sent), "lost",
			 json_count(counts.lost));
}

static json_t *json_settings(const struct rp_cluster_settings *settings)
{
	return json_pack("{sb sb si si so ss}", "from_one_host", settings->from_one_host,
			 "all_pairs", settings->all_pairs, "dscp", settings->traffic_class >> 2,
			 "ecn", settings->traffic_class & ECN_MASK, "probes_per_second",
			 json_count(settings->probes_per_second), "seed",
			 rp_phrase("0x%" PRIx64, settings->seed).s);
}

static json_t *json_load_limit(const struct rp_cluster *cluster)
{
	uint64_t rate = cluster->settings.probes_per_second;
	uint64_t frame_bytes = 0;

	RP_EACH(nic, cluster->nics) {
		const struct rp_path path = { .sgid = nic->is.address, .dgid = nic->is.address };

		if (nic->out.sent)
			frame_bytes = rp_max(frame_bytes,
					     rp_path_probe_frame_bytes(&path, nic->is.roce_mtu));
	}
	return json_pack("{so sf}", "probes_per_second", json_count(rate), "mbps",
			 rp_ratio(rate * frame_bytes * 8, 1000000));
}

static json_t *json_coverage(const struct rp_cluster *cluster)
{
	struct rp_cluster_totals totals = rp_cluster_totals(cluster);
	json_t *coverage = json_object(), *background = json_counts(cluster->background);
	const struct {
		const char *key;
		uint64_t value;
	} * count, counts[] = {
		{ "hosts", totals.hosts },
		{ "working_hosts", totals.working_hosts },
		{ "nics", cluster->nics.count },
		{ "probed_nics", totals.probed_nics },
		{ "rails", cluster->rails },
		{ "routers", cluster->routers.count },
		{ "links", cluster->links.count },
		{ "flows", cluster->flows.count },
		{ "traced_flows", cluster->traced_flows },
		{ "probes", totals.probes.sent },
		{ "lost", totals.probes.lost },
	};

	RP_FOR_EACH(count, counts)
		json_object_set_new(coverage, count->key, json_count(count->value));
	json_object_set_new(
		background, "loss",
		json_real(rp_ratio(cluster->background.lost, cluster->background.sent)));
	json_object_update_new(coverage,
			       json_pack("{s{so so} so so sf so sb}", "writes", "tried",
					 json_count(totals.tried_writes), "worked",
					 json_count(totals.working_writes), "load",
					 json_load_limit(cluster), "started_at",
					 json_timestamp(cluster->started_unix_ns), "seconds",
					 rp_ratio(cluster->duration_ns, RP_SECOND), "background",
					 background, "interrupted", cluster->was_interrupted));
	return coverage;
}

static json_t *json_host(const struct rp_cluster *cluster, uint32_t rank)
{
	static const char *const states[] = {
		[RP_TASK_WORKS] = "works",
		[RP_TASK_IS_SPARE] = "spare",
		[RP_TASK_NEVER_JOINED] = "never-joined",
		[RP_TASK_HUNG] = "hung",
		[RP_TASK_DIED] = "died",
		[RP_TASK_NOT_NEEDED] = "peer",
	};
	const struct rp_cluster_host *host = &cluster->hosts.at[rank];

	return json_pack("{so so ss so sn}", "rank", json_count(rank), "name",
			 json_tidy_text(host->report.name), "state", states[host->state],
			 "longest_stall_ns", json_count(host->longest_stall_ns), "finding");
}

json_t *json_nic_names(const struct rp_cluster *cluster, uint32_t index)
{
	const struct rp_cluster_nic *nic = &cluster->nics.at[index];

	return json_pack("{ss so so so so}", "label", rp_nic_label(cluster, index).s, "host",
			 json_tidy_text(cluster->hosts.at[nic->host].report.name), "device",
			 json_tidy_text(nic->is.device), "netdev", json_tidy_text(nic->is.netdev),
			 "address", json_gid(&nic->is.address));
}

static json_t *json_nic_settings(const struct rp_nic *nic)
{
	const char *trust = NULL;

	if (nic->trust != RP_TRUST_UNKNOWN)
		trust = rp_trust_names[nic->trust];
	return json_pack("{so so so so so so ss?}", "mtu", json_count_or_null(nic->mtu), "roce_mtu",
			 json_count_or_null(nic->roce_mtu), "gid_index", json_maybe(nic->gid_index),
			 "driver", json_tidy_text(nic->driver), "firmware",
			 json_tidy_text(nic->firmware), "pfc", json_maybe(nic->pfc), "trust",
			 trust);
}

static json_t *json_nic(const struct rp_cluster *cluster, uint32_t index)
{
	static const char *const writes[] = {
		[RP_WRITE_NOT_TRIED] = "not-tried",
		[RP_WRITE_WORKS] = "works",
		[RP_WRITE_FAILS] = "fails",
	};
	const struct rp_cluster_nic *nic = &cluster->nics.at[index];
	bool is_peer = cluster->hosts.at[nic->host].state == RP_TASK_NOT_NEEDED;
	bool is_usable = is_peer || (nic->is.is_usable && !nic->error[0]);
	json_t *object = json_nic_names(cluster, index);

	json_object_update_new(
		object,
		json_pack("{so sb so so so so so so ss ss sn}", "rank", json_count(nic->host),
			  "usable", is_usable, "rail", json_index(nic->rail), "router",
			  json_index(nic->router), "settings", json_nic_settings(&nic->is), "out",
			  json_counts(nic->out), "in", json_counts(nic->in), "rtt_ns",
			  json_count_or_null(nic->rtt_ns), "write_from", writes[nic->write_from],
			  "write_to", writes[nic->write_to], "finding"));
	return object;
}

json_t *json_router_addresses(const struct rp_cluster_router *router)
{
	json_t *addresses = json_array();

	RP_EACH(address, router->addresses)
		json_array_append_new(addresses, json_string(rp_gid_text(address).s));
	return addresses;
}

static json_t *json_router(const struct rp_cluster *cluster, const struct rp_cluster_report *report,
			   uint32_t index)
{
	const struct rp_cluster_router *router = &cluster->routers.at[index];

	return json_pack("{so so so so so sn}", "addresses", json_router_addresses(router), "name",
			 json_tidy_text(rp_router_name(report, router, NULL)), "label",
			 json_tidy_text(rp_router_label(cluster, report, index).s), "tier",
			 json_count(router->tier), "nics", json_count(router->nics), "finding");
}

static json_t *json_cluster_link(const struct rp_cluster_link *link)
{
	return json_pack(
		"{so so so so so so sb sb so so so sn}", "from", json_gid(&link->from.address),
		"to", json_gid(&link->to.address), "from_nic", json_index(link->from.nic),
		"from_router", json_index(link->from.router), "to_nic", json_index(link->to.nic),
		"to_router", json_index(link->to.router), "bundle", link->is_bundle, "unseen",
		link->is_unseen, "flows", json_count(link->flows), "sent",
		json_count(link->probes.sent), "lost", json_count(link->probes.lost), "finding");
}

static json_t *json_difference(const struct rp_difference *difference)
{
	json_t *nics = json_array();

	RP_EACH(nic, difference->nics)
		json_array_append_new(nics, json_count(*nic));
	return json_pack("{ss so so so so so}", "setting", difference->setting, "rail",
			 json_count(difference->rail), "usual", json_tidy_text(difference->usual),
			 "usual_nics", json_count(difference->usual_nics), "value",
			 json_tidy_text(difference->value), "nics", nics);
}

static json_t *add_list(json_t *document, const char *key)
{
	json_object_set_new(document, key, json_array());
	return json_object_get(document, key);
}

static void add_lists(json_t *document, const struct rp_cluster *cluster,
		      const struct rp_cluster_report *report)
{
	json_t *hosts = add_list(document, "hosts"), *nics = add_list(document, "nics");
	json_t *routers = add_list(document, "routers"), *links = add_list(document, "links");
	json_t *differences = add_list(document, "differences");

	for (uint32_t rank = 0; rank < cluster->hosts.count; rank++)
		json_array_append_new(hosts, json_host(cluster, rank));
	for (uint32_t nic = 0; nic < cluster->nics.count; nic++)
		json_array_append_new(nics, json_nic(cluster, nic));
	for (uint32_t router = 0; router < cluster->routers.count; router++)
		json_array_append_new(routers, json_router(cluster, report, router));
	RP_EACH(link, cluster->links)
		json_array_append_new(links, json_cluster_link(link));
	RP_EACH(difference, report->differences)
		json_array_append_new(differences, json_difference(difference));
}

static void point_at_finding(json_t *document, const char *list, uint32_t index, size_t finding)
{
	json_t *item = json_array_get(json_object_get(document, list), index);

	if (json_is_null(json_object_get(item, "finding")))
		json_object_set_new(item, "finding", json_count(finding));
}

static void point_at_findings(json_t *document, const struct rp_cluster_report *report)
{
	for (size_t index = 0; index < report->findings.count; index++) {
		const struct rp_cluster_finding *finding = &report->findings.at[index];

		RP_EACH(host, finding->hosts)
			point_at_finding(document, "hosts", *host, index);
		RP_EACH(nic, finding->nics)
			point_at_finding(document, "nics", *nic, index);
		RP_EACH(link, finding->links)
			point_at_finding(document, "links", *link, index);
		if (finding->router != RP_NO_INDEX)
			point_at_finding(document, "routers", finding->router, index);
	}
}

json_t *fabric_json(const struct rp_cluster *cluster, const struct rp_cluster_report *report)
{
	json_t *document = json_document("fabric");

	json_object_set_new(document, "format", json_string(FABRIC_FORMAT));
	json_object_set_new(document, "format_version", json_integer(FABRIC_FORMAT_VERSION));
	json_add_cluster_report(document, cluster, report);
	json_object_set_new(document, "settings", json_settings(&cluster->settings));
	json_object_set_new(document, "coverage", json_coverage(cluster));
	add_lists(document, cluster, report);
	point_at_findings(document, report);
	json_object_set_new(document, "matrix", json_matrix(cluster, report));
	return document;
}

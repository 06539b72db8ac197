/* The findings of fabric as JSON: the usual keys, and what each is about. */
#include "render/fabric_json.h"

/* A fabric with thousands of faults would otherwise list every flow that it has. */
#define FINDINGS_WITH_ALL_FLOWS 256
#define FEW_FLOWS		2

static json_t *json_finding_nic(const struct rp_cluster *cluster, uint32_t index)
{
	json_t *nic = json_pack("{so}", "index", json_count(index));

	json_object_update_new(nic, json_nic_names(cluster, index));
	return nic;
}

static json_t *json_finding_host(const struct rp_cluster *cluster, uint32_t rank)
{
	return json_pack("{so so}", "rank", json_count(rank), "name",
			 json_tidy_text(cluster->hosts.at[rank].report.name));
}

/* Adds the first under @key, and all under @list_key. */
static void add_subjects(json_t *object, const char *key, const char *list_key,
			 const struct rp_cluster *cluster, const struct rp_indexes *indexes,
			 json_t *(*json_subject)(const struct rp_cluster *cluster, uint32_t index))
{
	json_t *list;

	if (!indexes->count)
		return;
	list = json_array();
	RP_EACH(index, *indexes)
		json_array_append_new(list, json_subject(cluster, *index));
	json_object_set(object, key, json_array_get(list, 0));
	json_object_set_new(object, list_key, list);
}

static void add_switch(json_t *object, const struct rp_cluster *cluster,
		       const struct rp_cluster_report *report, uint32_t index)
{
	const struct rp_cluster_router *router;

	if (index == RP_NO_INDEX)
		return;
	router = &cluster->routers.at[index];
	json_object_set_new(object, "switch",
			    json_pack("{so so so}", "index", json_count(index), "addresses",
				      json_router_addresses(router), "name",
				      json_tidy_text(rp_router_name(report, router, NULL))));
}

static json_t *json_flow(const struct rp_cluster *cluster, const struct rp_cluster_flow *flow,
			 enum rp_symptom symptom)
{
	struct rp_flow_counts counts = flow->probes;

	if (symptom == RP_CHANGES_DSCP)
		counts = flow->dscp;
	if (symptom == RP_CLEARS_ECN)
		counts = flow->ecn;
	return json_pack("{so so so so so so so}", "from",
			 json_gid(&cluster->nics.at[flow->from].is.address), "to",
			 json_gid(&cluster->nics.at[flow->to].is.address), "from_nic",
			 json_count(flow->from), "to_nic", json_count(flow->to), "source_port",
			 json_count_or_null(flow->sport), "sent", json_count(counts.sent), "lost",
			 json_count(counts.lost));
}

static void append_flows(json_t *flows, const struct rp_cluster *cluster,
			 const struct rp_cluster_fault *fault, unsigned int most)
{
	for (unsigned int i = 0; fault && i < rp_min(fault->sample_count, most); i++)
		json_array_append_new(
			flows,
			json_flow(cluster, &cluster->flows.at[fault->sample[i]], fault->symptom));
}

static void add_flows(json_t *object, const struct rp_cluster *cluster,
		      const struct rp_cluster_finding *finding, size_t index)
{
	unsigned int most = RP_SAMPLE_FLOWS;
	json_t *flows;

	if (!finding->fault)
		return;
	if (index >= FINDINGS_WITH_ALL_FLOWS) {
		most = FEW_FLOWS;
		json_object_del(object, "source_ports");
	}
	flows = json_array();
	append_flows(flows, cluster, finding->fault, most);
	append_flows(flows, cluster, finding->return_fault, most);
	json_object_set_new(object, "flows", flows);
}

static void add_alternatives(json_t *object, const struct rp_cluster *cluster,
			     const struct rp_cluster_report *report,
			     const struct rp_cluster_finding *finding)
{
	json_t *list;

	if (!finding->alternatives.count)
		return;
	list = json_array();
	RP_EACH(alternative, finding->alternatives) {
		json_t *item = json_pack("{so}", "summary", json_tidy_text(alternative->summary.s));

		if (alternative->link.is_known)
			json_object_set_new(item, "link", json_link(&alternative->link));
		add_switch(item, cluster, report, alternative->router);
		json_array_append_new(list, item);
	}
	json_object_set_new(object, "alternatives", list);
}

json_t *json_cluster_finding(const struct rp_cluster *cluster,
			     const struct rp_cluster_report *report,
			     const struct rp_cluster_finding *finding, size_t index)
{
	json_t *object = json_finding(&finding->is);

	/* fabric compares the sizes only for some faults, and tries only RoCE MTUs. */
	if (!finding->has_compared_sizes)
		json_object_del(object, "depends_on_size");
	json_object_del(object, "largest_frame_bytes");
	add_subjects(object, "nic", "nics", cluster, &finding->nics, json_finding_nic);
	add_subjects(object, "host", "hosts", cluster, &finding->hosts, json_finding_host);
	add_switch(object, cluster, report, finding->router);
	add_flows(object, cluster, finding, index);
	add_alternatives(object, cluster, report, finding);
	return object;
}

void json_add_cluster_report(json_t *document, const struct rp_cluster *cluster,
			     const struct rp_cluster_report *report)
{
	json_t *findings;

	json_add_report(document, &report->report, true);
	findings = json_object_get(document, "findings");
	for (size_t index = 0; index < report->findings.count; index++)
		json_array_append_new(
			findings,
			json_cluster_finding(cluster, report, &report->findings.at[index], index));
	if (report->findings.count)
		json_object_set(document, "verdict", json_array_get(findings, 0));
}

/* A healthy Clos fabric of two tiers as fabric would have measured it, for tests to spoil. */
#pragma once

#include <stdio.h>

#include "evidence/cluster.h"

#define MODEL_PROBES 64 /* of each flow */

struct model {
	uint32_t leaves, spines, hosts_per_leaf, rails, flows_per_nic;
	struct rp_cluster cluster;
};

static inline struct rp_gid model_address(uint8_t first, uint32_t number)
{
	return RP_GID_IPV4(first, (uint8_t)(number >> 16), (uint8_t)(number >> 8), (uint8_t)number);
}

/* The leaves of all rails come first among the routers, and then the spines. */
static inline uint32_t model_spine(const struct model *model, uint32_t spine)
{
	return model->leaves * model->rails + spine;
}

/* Each link that leads up is followed by the one that leads down the same cable. */
static inline uint32_t model_cable(uint32_t nic)
{
	return 2 * nic;
}

static inline uint32_t model_uplink(const struct model *model, uint32_t leaf, uint32_t spine)
{
	return 2 * ((uint32_t)model->cluster.nics.count + leaf * model->spines + spine);
}

static inline void model_add_host(struct model *model, uint32_t rank)
{
	struct rp_cluster_host *host = rp_list_add(&model->cluster.hosts);

	snprintf(host->report.name, sizeof(host->report.name), "n%u", rank);
	for (uint32_t rail = 0; rail < model->rails; rail++) {
		struct rp_cluster_nic *nic = rp_list_add(&model->cluster.nics);
		struct rp_nic *reported = rp_list_add(&host->report.nics);

		*nic = (struct rp_cluster_nic){
			.is = { .port = 1,
				.address = model_address(10, (uint32_t)model->cluster.nics.count),
				.is_usable = true,
				.mtu = 9000,
				.roce_mtu = 4096,
				.gid_index = rp_some(3),
				.driver = "mlx5_core",
				.firmware = "28.39.1002",
				.pfc = rp_some(1 << 3),
				.trust = RP_TRUST_DSCP },
			.host = rank,
			.index_on_host = rail,
			.twin = RP_NO_INDEX,
			.rail = rail,
			.router = rail * model->leaves + rank / model->hosts_per_leaf,
			.out.sent = MODEL_PROBES * (uint64_t)model->flows_per_nic,
			.in.sent = MODEL_PROBES * (uint64_t)model->flows_per_nic,
			.rtt_ns = 20000,
			.rounds = 6,
			.write_from = RP_WRITE_WORKS,
			.write_to = RP_WRITE_WORKS,
			.write_partners = 1,
		};
		snprintf(nic->is.device, sizeof(nic->is.device), "mlx5_%u", rail);
		snprintf(nic->is.netdev, sizeof(nic->is.netdev), "rail%u", (uint8_t)rail);
		*reported = nic->is;
	}
}

static inline void model_add_router(struct model *model, uint32_t tier, const char *kind,
				    uint32_t number)
{
	struct rp_cluster_router *router = rp_list_add(&model->cluster.routers);
	struct rp_hop_name *name = rp_list_add(&model->cluster.names.list);
	struct rp_gid *address = rp_list_add(&router->addresses);

	*address = model_address(100, (uint32_t)model->cluster.routers.count);
	router->tier = tier;
	if (tier == 1)
		router->nics = model->hosts_per_leaf;
	name->address = *address;
	snprintf(name->name, sizeof(name->name), "%s%u", kind, number);
}

static inline struct rp_link_end model_router_end(const struct model *model, uint32_t router)
{
	const struct rp_cluster_router *it = &model->cluster.routers.at[router];

	return (struct rp_link_end){ RP_NO_INDEX, router, it->addresses.at[0], it->tier };
}

static inline void model_add_cable(struct model *model, struct rp_link_end low,
				   struct rp_link_end high)
{
	struct rp_cluster_link *link = rp_list_add(&model->cluster.links);

	*link = (struct rp_cluster_link){ low, high, .flows = 8, .probes.sent = 512 };
	low.hop = 4 - low.hop;
	high.hop = 4 - high.hop;
	link = rp_list_add(&model->cluster.links);
	*link = (struct rp_cluster_link){ high, low, .flows = 8, .probes.sent = 512 };
}

static inline void model_add_flows(struct model *model, uint32_t nic)
{
	struct rp_cluster *cluster = &model->cluster;
	uint32_t hosts = (uint32_t)cluster->hosts.count;

	for (uint32_t i = 0; i < model->flows_per_nic; i++) {
		struct rp_cluster_flow *flow = rp_list_add(&cluster->flows);
		uint32_t peer = (cluster->nics.at[nic].host + 1 + i * 53 % (hosts - 1)) % hosts;

		flow->from = nic;
		flow->to = peer * model->rails + cluster->nics.at[nic].rail;
		flow->sport = (uint16_t)(49152 + cluster->flows.count % 16384);
		flow->rtt_ns = 20000 + 1000 * i;
		flow->probes.sent = MODEL_PROBES;
		cluster->background.sent += MODEL_PROBES;
		cluster->traced_flows++;
	}
}

static inline void model_build(struct model *model)
{
	struct rp_cluster *cluster = &model->cluster;

	*cluster = (struct rp_cluster){
		.settings = { .names_dscp = true,
			      .traffic_class = 26 << 2 | 2,
			      .probes_per_second = 250 },
		.rails = model->rails,
		.naming = RP_NAMES_ROUTERS,
		.started_unix_ns = 1700000000 * RP_SECOND,
		.duration_ns = 20 * RP_SECOND,
	};
	for (uint32_t rank = 0; rank < model->leaves * model->hosts_per_leaf; rank++)
		model_add_host(model, rank);
	for (uint32_t leaf = 0; leaf < model->leaves * model->rails; leaf++)
		model_add_router(model, 1, "leaf", leaf);
	for (uint32_t spine = 0; spine < model->spines; spine++)
		model_add_router(model, 2, "spine", spine);
	for (uint32_t index = 0; index < cluster->nics.count; index++) {
		const struct rp_cluster_nic *nic = &cluster->nics.at[index];

		model_add_cable(model,
				(struct rp_link_end){ index, RP_NO_INDEX, nic->is.address, 0 },
				model_router_end(model, nic->router));
		model_add_flows(model, index);
	}
	for (uint32_t leaf = 0; leaf < model->leaves * model->rails; leaf++)
		for (uint32_t spine = 0; spine < model->spines; spine++)
			model_add_cable(model, model_router_end(model, leaf),
					model_router_end(model, model_spine(model, spine)));
	for (uint32_t rail = 0; rail < model->rails; rail++)
		cluster->rail_reaches[rail] = UINT64_MAX;
}

/* A proven fault that loses @lost of 1000 probes. Its sample is the first two flows. */
static inline struct rp_cluster_fault *model_fault(struct model *model, enum rp_symptom symptom,
						   enum rp_site_kind kind, uint32_t index,
						   uint64_t lost)
{
	struct rp_cluster_fault *fault = rp_list_add(&model->cluster.faults);

	*fault = (struct rp_cluster_fault){
		.symptom = symptom,
		.site = { kind, index },
		.is_proven = true,
		.flows = 8,
		.bad_flows = 8,
		.probes = { 1000, lost },
		.sample = { 0, 1 },
		.sample_count = 2,
	};
	return fault;
}

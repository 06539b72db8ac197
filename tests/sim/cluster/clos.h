/* A simulated Clos fabric with its faults. Nodes are numbered: NICs, leaves, aggs, then cores. */
#pragma once

#include "wire/addr.h"

#define NICS_PER_HOST 8
#define FAULTS_MAX    3
#define PATH_NODES    7

enum fault_kind {
	FAULT_CABLE,
	FAULT_MTU,
	FAULT_SWITCH,
	FAULT_BUSY_HOST,
};

struct fault {
	enum fault_kind kind;
	uint32_t from, to; /* nodes; only the first for a switch, and a host for a busy one */
	bool both_ways;
	bool hits_errors; /* ICMP errors on their way back too, and a dead switch sends none */
	double loss;
};

struct clos {
	uint32_t nics, nics_per_leaf, leaves_per_pod, pods, aggs_per_pod, cores_per_plane;
	uint32_t first_agg, first_core, nodes;
	bool has_separate_rails, answers_from_loopback;
	double background;
	uint64_t seed;
	struct fault faults[FAULTS_MAX];
	unsigned int fault_count;
};

/* From the sending NIC to the receiving one. */
struct path {
	uint32_t nodes[PATH_NODES];
	unsigned int count;
};

/* @nics is a power of two, from 64 on. The seed picks the routers' habits and the faults. */
void clos_init(struct clos *clos, uint32_t nics, uint64_t seed, bool is_healthy);

/* Puts @fault on a random link or switch of a random path. Its kind must be set. */
void clos_place_fault(const struct clos *clos, uint64_t *random, struct fault *fault);

/* False if the rails are separate and those NICs are on two of them. */
bool clos_route(const struct clos *clos, uint32_t from, uint32_t to, uint16_t sport,
		struct path *path);

/* The chance that a frame gets as far as node @last of @path. */
double clos_chance(const struct clos *clos, const struct path *path, unsigned int last,
		   uint32_t payload_bytes);

/* The chance that the ICMP error of that node gets back to the sender. */
double clos_chance_of_error(const struct clos *clos, const struct path *path, unsigned int last);

/* The address from which @node answers a frame that has come from @before. */
struct rp_gid clos_address(const struct clos *clos, uint32_t node, uint32_t before);
uint32_t clos_node_of(const struct rp_gid *address);

#include "clos.h"

#include <math.h>

#include "base/random.h"
#include "wire/bytes.h"

#define SMALL_MTU_PAYLOAD_BYTES 1024

static uint32_t leaf_count(const struct clos *clos)
{
	return clos->nics / clos->nics_per_leaf;
}

/* The NICs of one rail share leaves, as in a fabric that is built for GPUs. */
static uint32_t leaf_of(const struct clos *clos, uint32_t nic)
{
	uint32_t host = nic / NICS_PER_HOST, rail = nic % NICS_PER_HOST;

	return clos->nics + host / clos->nics_per_leaf * NICS_PER_HOST + rail;
}

static uint32_t pod_of(const struct clos *clos, uint32_t leaf)
{
	return (leaf - clos->nics) / clos->leaves_per_pod;
}

static void set_shape(struct clos *clos, uint32_t nics)
{
	uint32_t width = nics > 4096 ? 32 : nics > 1024 ? 16 : 8;

	clos->nics = nics;
	clos->nics_per_leaf = nics == 1024 ? 16 : width;
	clos->leaves_per_pod = width;
	clos->aggs_per_pod = width;
	clos->pods = leaf_count(clos) / clos->leaves_per_pod;
	clos->cores_per_plane = clos->pods > 1 ? width : 0;
	clos->first_agg = nics + leaf_count(clos);
	clos->first_core = clos->first_agg + clos->pods * clos->aggs_per_pod;
	clos->nodes = clos->first_core + clos->aggs_per_pod * clos->cores_per_plane;
}

static double log_uniform(uint64_t *random, double least, double most)
{
	return least * pow(most / least, rp_random_below(random, 1001) / 1000.0);
}

/* So each tier gets its share of the faults. */
void clos_place_fault(const struct clos *clos, uint64_t *random, struct fault *fault)
{
	uint32_t from = rp_random_below(random, clos->nics);
	uint32_t hosts = clos->nics / NICS_PER_HOST;
	uint32_t host = (from / NICS_PER_HOST + 1 + rp_random_below(random, hosts - 1)) % hosts;
	struct path path;
	unsigned int at;

	clos_route(clos, from, host * NICS_PER_HOST + from % NICS_PER_HOST,
		   (uint16_t)rp_random(random), &path);
	at = rp_random_below(random, path.count - 1);
	if (fault->kind == FAULT_SWITCH)
		at = 1 + rp_random_below(random, path.count - 2);
	fault->from = fault->kind == FAULT_BUSY_HOST ? host : path.nodes[at];
	fault->to = path.nodes[at + 1];
}

static struct fault random_fault(const struct clos *clos, uint64_t *random)
{
	static const enum fault_kind kinds[] = { FAULT_CABLE, FAULT_CABLE,  FAULT_CABLE,
						 FAULT_MTU,   FAULT_SWITCH, FAULT_BUSY_HOST };
	struct fault fault = { .kind = kinds[rp_random_below(random, RP_COUNT(kinds))] };

	fault.both_ways = rp_random_chance(random, 0.3);
	fault.hits_errors = rp_random_chance(random, 0.5);
	fault.loss = rp_random_chance(random, 0.2) ? 1 : log_uniform(random, 0.01, 1);
	clos_place_fault(clos, random, &fault);
	return fault;
}

void clos_init(struct clos *clos, uint32_t nics, uint64_t seed, bool is_healthy)
{
	uint64_t random = seed;

	*clos = (struct clos){ .seed = rp_random(&random) };
	set_shape(clos, nics);
	clos->has_separate_rails = rp_random_chance(&random, 0.3) && clos->pods > 1;
	clos->answers_from_loopback = rp_random_chance(&random, 0.3);
	clos->background = log_uniform(&random, 1e-6, 1e-3);
	clos->fault_count = is_healthy ? 0 : 1 + rp_random_below(&random, FAULTS_MAX);
	for (unsigned int i = 0; i < clos->fault_count; i++)
		clos->faults[i] = random_fault(clos, &random);
}

static void append(struct path *path, uint32_t node)
{
	path->nodes[path->count++] = node;
}

bool clos_route(const struct clos *clos, uint32_t from, uint32_t to, uint16_t sport,
		struct path *path)
{
	uint64_t hash = clos->seed ^ (uint64_t)from << 40 ^ (uint64_t)to << 16 ^ sport;
	uint32_t first = leaf_of(clos, from), last = leaf_of(clos, to);
	uint32_t plane = rp_random_below(&hash, clos->aggs_per_pod);

	path->count = 0;
	append(path, from);
	append(path, first);
	if (first != last)
		append(path, clos->first_agg + pod_of(clos, first) * clos->aggs_per_pod + plane);
	if (pod_of(clos, first) != pod_of(clos, last)) {
		append(path, clos->first_core + plane * clos->cores_per_plane +
				     rp_random_below(&hash, clos->cores_per_plane));
		append(path, clos->first_agg + pod_of(clos, last) * clos->aggs_per_pod + plane);
	}
	if (first != last)
		append(path, last);
	append(path, to);
	return !clos->has_separate_rails || from % NICS_PER_HOST == to % NICS_PER_HOST;
}

static bool is_on_link(const struct fault *fault, uint32_t from, uint32_t to)
{
	if (fault->kind == FAULT_SWITCH)
		return fault->from == from;
	if (fault->kind == FAULT_BUSY_HOST)
		return false;
	return (fault->from == from && fault->to == to) ||
	       (fault->both_ways && fault->from == to && fault->to == from);
}

double clos_chance(const struct clos *clos, const struct path *path, unsigned int last,
		   uint32_t payload_bytes)
{
	double chance = 1 - clos->background * last / (path->count - 1);

	for (const struct fault *fault = clos->faults; fault < clos->faults + clos->fault_count;
	     fault++) {
		double loss = fault->kind == FAULT_MTU ? payload_bytes > SMALL_MTU_PAYLOAD_BYTES
						       : fault->loss;

		for (unsigned int i = 0; i < last; i++)
			if (is_on_link(fault, path->nodes[i], path->nodes[i + 1]))
				chance *= 1 - loss;
	}
	return chance;
}

double clos_chance_of_error(const struct clos *clos, const struct path *path, unsigned int last)
{
	double chance = 1;

	for (const struct fault *fault = clos->faults; fault < clos->faults + clos->fault_count;
	     fault++)
		for (unsigned int i = last; fault->hits_errors && fault->kind != FAULT_MTU && i;
		     i--)
			if (is_on_link(fault, path->nodes[i], path->nodes[i - 1]))
				chance *= 1 - fault->loss;
	return chance;
}

struct rp_gid clos_address(const struct clos *clos, uint32_t node, uint32_t before)
{
	struct rp_gid address = { { 0x20, 0x01, 0x0d, 0xb8 } };

	rp_store_be(address.bytes + 8, 4, node);
	if (node >= clos->nics && !clos->answers_from_loopback)
		rp_store_be(address.bytes + 12, 4, before + 1);
	return address;
}

uint32_t clos_node_of(const struct rp_gid *address)
{
	return (uint32_t)rp_load_be(address->bytes + 8, 4);
}

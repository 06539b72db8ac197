/*
 * Runs the planner, the messages, the localiser and the judge of fabric against simulated tasks.
 *
 * Usage: cluster NICS faulty|healthy FIRST_SEED COUNT [FILE]
 * It prints one line of JSON for each run, and writes the result of the last to FILE.
 */
#include <stdio.h>
#include <stdlib.h>

#include "base/time.h"
#include "cluster/check.h"
#include "cluster/messages.h"
#include "render/fabric.h"
#include "score.h"
#include "tasks.h"
#include "verdict/cluster_judge.h"

struct run {
	struct clos clos;
	struct tasks tasks;
	struct rp_cluster cluster;
	struct rp_check *check;
	uint64_t simulated_ns;
	uint64_t tasks_cpu_ns;
};

static uint64_t cpu_ns(void)
{
	return rp_time_ns(CLOCK_THREAD_CPUTIME_ID);
}

static void insist(bool condition, const char *what)
{
	if (condition)
		return;
	fprintf(stderr, "cluster: %s\n", what);
	exit(1);
}

static struct rp_bytes answer(struct run *run, uint32_t host, struct rp_bytes asked,
			      uint64_t *longest_ns)
{
	uint64_t start_ns = cpu_ns();
	struct rp_order order;
	struct rp_reply reply;
	struct rp_bytes bytes;

	insist(rp_order_decode(asked.data, asked.count, &order), "an order cannot be read");
	*longest_ns = rp_max(*longest_ns, tasks_carry_out(&run->tasks, host, &order, &reply));
	bytes = rp_reply_encode(&reply);
	rp_order_free(&order);
	rp_reply_free(&reply);
	run->tasks_cpu_ns += cpu_ns() - start_ns;
	return bytes;
}

static void exchange(struct run *run, uint32_t host, uint64_t *longest_ns)
{
	struct rp_bytes asked, answered;
	struct rp_order order;
	struct rp_reply reply;

	rp_check_order(run->check, host, &order);
	asked = rp_order_encode(&order);
	answered = answer(run, host, asked, longest_ns);
	insist(rp_reply_decode(answered.data, answered.count, &reply), "a reply cannot be read");
	insist(rp_check_take(run->check, host, &reply), "a reply does not fit its order");
	rp_order_free(&order);
	rp_reply_free(&reply);
	free(asked.data);
	free(answered.data);
}

static void check_cluster(struct run *run)
{
	uint32_t hosts = run->clos.nics / NICS_PER_HOST;

	run->tasks.collected = calloc(hosts, sizeof(*run->tasks.collected));
	for (uint32_t i = 0; i < hosts; i++) {
		struct rp_cluster_host *host = rp_list_add(&run->cluster.hosts);

		insist(host && run->tasks.collected, "there is no memory");
		tasks_report(&run->tasks, i, &host->report);
	}
	run->check = rp_check_open(&run->cluster);
	insist(run->check, "there is no memory");
	while (rp_check_next(run->check).kind != RP_ORDER_END) {
		uint64_t longest_ns = 0;

		for (uint32_t host = 0; host < hosts; host++)
			exchange(run, host, &longest_ns);
		run->simulated_ns += longest_ns;
	}
	rp_check_finish(run->check);
	run->cluster.duration_ns = run->simulated_ns;
	free(run->tasks.collected);
}

static json_t *faults_json(const struct clos *clos)
{
	static const char *const kinds[] = { "cable", "mtu", "switch", "busy-host" };
	json_t *faults = json_array();

	for (const struct fault *fault = clos->faults; fault < clos->faults + clos->fault_count;
	     fault++)
		json_array_append_new(faults,
				      json_pack("{ss si si sb sb sf}", "kind", kinds[fault->kind],
						"from", fault->from, "to", fault->to, "both_ways",
						fault->both_ways, "hits_errors", fault->hits_errors,
						"loss", fault->loss));
	return faults;
}

static void print_run(const struct run *run, uint64_t seed, const struct rp_cluster_report *report,
		      uint64_t rank_0_ns)
{
	struct score score = score_findings(&run->clos, &run->cluster, report);
	uint64_t most_probes = 0;
	json_t *line;

	RP_EACH(nic, run->cluster.nics)
		most_probes = rp_max(most_probes, nic->out.sent);
	line = json_pack("{sI si si si ss so sb sb sf sI sI sf sf}", "seed", (json_int_t)seed,
			 "missed", score.missed, "wrong", score.wrong, "wrongly_proven",
			 score.wrongly_proven, "verdict",
			 rp_cause_layer(report->report.verdict.cause), "faults",
			 faults_json(&run->clos), "loopbacks", run->clos.answers_from_loopback,
			 "separate_rails", run->clos.has_separate_rails, "background",
			 run->clos.background, "links", (json_int_t)run->cluster.links.count,
			 "most_probes", (json_int_t)most_probes, "simulated_seconds",
			 rp_ratio(run->simulated_ns, RP_SECOND), "rank_0_seconds",
			 rp_ratio(rank_0_ns, RP_SECOND));
	json_dumpf(line, stdout, JSON_REAL_PRECISION(3));
	putchar('\n');
	json_decref(line);
}

static void simulate(uint32_t nics, bool is_healthy, uint64_t seed, const char *file)
{
	struct run run = { .cluster.settings = { .probes_per_second = 250, .seed = ~seed } };
	struct rp_cluster_report report = { 0 };
	uint64_t start_ns = cpu_ns();

	clos_init(&run.clos, nics, seed, is_healthy);
	run.tasks = (struct tasks){ .clos = &run.clos, .random = seed * 3 };
	check_cluster(&run);
	rp_judge_cluster(&run.cluster, &report);
	if (file) {
		json_t *document = fabric_json(&run.cluster, &report);

		insist(!json_dump_file(document, file, JSON_COMPACT),
		       "the result cannot be written");
		json_decref(document);
	}
	print_run(&run, seed, &report, cpu_ns() - start_ns - run.tasks_cpu_ns);
	rp_cluster_report_free(&report);
	rp_cluster_free(&run.cluster);
}

int main(int argc, char **argv)
{
	uint64_t first, count;

	insist(argc == 5 || argc == 6, "give NICS faulty|healthy FIRST_SEED COUNT [FILE]");
	first = strtoull(argv[3], NULL, 10);
	count = strtoull(argv[4], NULL, 10);
	setvbuf(stdout, NULL, _IOLBF, 0);
	for (uint64_t i = 0; i < count; i++)
		simulate((uint32_t)strtoul(argv[1], NULL, 10), !strcmp(argv[2], "healthy"),
			 first + i, i + 1 == count ? argv[5] : NULL);
	return 0;
}

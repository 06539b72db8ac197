/*
 * Each thread reads a batch, parses it and checks its ICRCs, and hands it over. The threads take
 * turns at the first step and at the last, and are otherwise independent.
 *
 * One thread for each step would be slower, because to fetch a frame from another core's cache can
 * cost more than to track it. Here only the tracker's state changes cores, and only once a batch.
 */
#include "capture/two_threads.h"

#include <semaphore.h>
#include <sys/mman.h>

#include "base/background.h"
#include "base/stop.h"

#define BATCH_BYTES  (4u << 20)
#define BATCH_FRAMES 8192

struct job {
	struct rp_reader *reader;
	rp_batch_taker *take;
	void *context;

	/* These belong to the thread whose turn it is to read. */
	uint64_t frames;
	bool has_ended;
};

struct worker {
	struct job *job;
	struct worker *other;
	sem_t may_read, may_hand_over;
	uint64_t first_number;
	uint32_t count;
	struct rp_record records[BATCH_FRAMES];
	struct rp_frame frames[BATCH_FRAMES];
	uint8_t bytes[BATCH_BYTES + RP_INPUT_ROOM];
};

#define WORKERS_BYTES (2 * sizeof(struct worker))

/* It fails only if a signal interrupts it. */
static void await_turn(sem_t *turn)
{
	while (sem_wait(turn))
		continue;
}

/* False if nothing follows this batch. */
static bool read_batch(struct worker *worker, struct rp_reader *reader)
{
	rp_input_move(&reader->in, worker->bytes);
	while (worker->count < BATCH_FRAMES) {
		const uint8_t *end;

		if (!rp_reader_next(reader, &worker->records[worker->count]))
			return false;
		worker->count++;
		end = rp_input_keep(&reader->in);
		if (end > worker->bytes + BATCH_BYTES)
			break;
	}
	return !rp_stop_requested();
}

static bool read_in_turn(struct worker *worker)
{
	struct job *job = worker->job;
	bool has_more = false;

	await_turn(&worker->may_read);
	worker->count = 0;
	if (!job->has_ended)
		has_more = read_batch(worker, job->reader);
	worker->first_number = job->frames + 1;
	job->frames += worker->count;
	job->has_ended = !has_more;
	sem_post(&worker->other->may_read);
	return has_more;
}

static void parse(struct worker *worker)
{
	for (uint32_t i = 0; i < worker->count; i++)
		rp_frame_read(&worker->frames[i], &worker->records[i], worker->first_number + i);
}

static void hand_over_in_turn(struct worker *worker)
{
	await_turn(&worker->may_hand_over);
	worker->job->take(worker->job->context, worker->frames, worker->count);
	sem_post(&worker->other->may_hand_over);
}

static void work(void *context)
{
	struct worker *worker = context;
	bool has_more = true;

	while (has_more) {
		has_more = read_in_turn(worker);
		parse(worker);
		hand_over_in_turn(worker);
	}
}

static void init_worker(struct worker *worker, struct worker *other, struct job *job, bool is_first)
{
	worker->job = job;
	worker->other = other;
	sem_init(&worker->may_read, 0, is_first);
	sem_init(&worker->may_hand_over, 0, is_first);
}

/* Both workers, as zeros; NULL without memory. */
static struct worker *map_workers(void)
{
	void *workers = mmap(NULL, WORKERS_BYTES, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (workers == MAP_FAILED)
		return NULL;
	/* A batch has more small pages than the TLB can hold. */
	madvise(workers, WORKERS_BYTES, MADV_HUGEPAGE);
	return workers;
}

bool rp_read_on_two_threads(struct rp_reader *reader, rp_batch_taker *take, void *context)
{
	struct job job = { .reader = reader, .take = take, .context = context };
	struct worker *workers = map_workers();
	struct rp_background second = { 0 };
	bool has_started;

	if (!workers)
		return false;
	init_worker(&workers[0], &workers[1], &job, true);
	init_worker(&workers[1], &workers[0], &job, false);
	has_started = rp_background_start(&second, "analyze", work, &workers[1]);
	if (has_started) {
		work(&workers[0]);
		rp_background_finish(&second, RP_NEVER);
		rp_input_move(&reader->in, reader->in.own);
	}
	munmap(workers, WORKERS_BYTES);
	return has_started;
}

/* Histories of a few connections. */
#include "steps.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct rp_tracker *tracker = rp_tracker_create(6, 0);
	static uint8_t bytes[RP_FRAME_MAX_BYTES];
	struct rp_record record = { .time_ns = RP_SECOND };
	struct rp_frame frame;
	struct step step;

	for (size_t i = 0; i < size / sizeof(step); i++) {
		memcpy(&step, data + i * sizeof(step), sizeof(step));
		record_step(&step, bytes, &record);
		rp_frame_read(&frame, &record, i + 1);
		rp_tracker_take(tracker, &frame);
	}
	judge_and_check(tracker);
	return 0;
}

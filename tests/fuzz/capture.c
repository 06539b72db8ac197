/* A capture file, from its bytes to the verdict. */
#include <sys/mman.h>
#include <unistd.h>

#include "capture/reader.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct rp_reader *reader = calloc(1, sizeof(*reader));
	struct rp_record record;
	struct rp_frame frame;
	struct rp_error err;

	require(reader);
	reader->in.fd = memfd_create("capture", 0);
	require(pwrite(reader->in.fd, data, size, 0) == (ssize_t)size);
	if (!rp_reader_begin(reader, "it", &err)) {
		struct rp_tracker *tracker = rp_tracker_create(8, 0);

		for (uint64_t number = 1; number < 10000 && rp_reader_next(reader, &record);
		     number++) {
			rp_frame_read(&frame, &record, number);
			rp_tracker_take(tracker, &frame);
		}
		judge_and_check(tracker);
	}
	rp_reader_end(reader);
	close(reader->in.fd);
	free(reader);
	return 0;
}

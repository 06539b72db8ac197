#include "capture/own_capture.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define NAME "frames.pcap"

struct rp_own_capture *rp_own_capture_open(void)
{
	struct rp_own_capture *capture = calloc(1, sizeof(*capture));
	FILE *file;

	if (!capture)
		return NULL;
	capture->fd = memfd_create(NAME, MFD_CLOEXEC);
	file = fdopen(fcntl(capture->fd, F_DUPFD_CLOEXEC, 0), "w");
	if (file)
		capture->writer = rp_capture_begin(file, NAME);
	if (capture->writer)
		return capture;
	rp_own_capture_free(capture);
	return NULL;
}

void rp_own_capture_add(struct rp_own_capture *capture, const uint8_t *frame, uint32_t bytes,
			bool is_sent)
{
	struct rp_record record = rp_record_now(frame, bytes);

	if (capture->bytes > RP_OWN_CAPTURE_BYTES_MAX)
		return;
	if (is_sent)
		rp_own_frames_add_sent(&capture->own, frame, bytes);
	else
		record.kept = rp_own_frames_bytes_to_keep(&capture->own, frame, bytes);
	capture->bytes += record.kept;
	if (!record.kept || capture->bytes > RP_OWN_CAPTURE_BYTES_MAX)
		return;
	rp_capture_write_record(capture->writer, &record);
	if (!rp_capture_has_failed(capture->writer))
		capture->frames++;
}

bool rp_own_capture_finish(struct rp_own_capture *capture)
{
	struct rp_error unused;
	int failure = rp_capture_close(capture->writer, &unused);

	capture->writer = NULL;
	return !failure && capture->bytes <= RP_OWN_CAPTURE_BYTES_MAX;
}

void rp_own_capture_free(struct rp_own_capture *capture)
{
	if (!capture)
		return;
	if (capture->writer)
		rp_own_capture_finish(capture);
	if (capture->fd >= 0)
		close(capture->fd);
	free(capture);
}

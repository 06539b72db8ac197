/* diag --bundle: what a run has seen, in one file. docs/bundle.md lists its parts. */
#pragma once

#include "cmd/session.h"
#include "cmd/tarball.h"
#include "diag/peer_snapshot.h"
#include "evidence/trace.h"
#include "render/transcript.h"

struct bundle {
	struct session *session;
	const struct rp_trace *trace;
	struct transcript transcript;
	struct rp_own_capture *capture;
	struct rp_peer_snapshot peer;
	json_t *counters_at_start;
};

/*
 * Checks that the file can be written, and starts to keep the session's text and frames. Call it
 * before the port opens. All zeros may be freed too.
 */
enum status bundle_begin(struct bundle *bundle, struct session *s, const struct rp_trace *trace);

/* Call it while the port is still open. */
void bundle_take_counters(struct bundle *bundle);

/* Once the report is printed. A failure goes into the outcome's late error. */
void bundle_save(struct bundle *bundle);

void bundle_free(struct bundle *bundle);

/* What has gone into the file, and what has not. */
struct bundle_contents {
	struct rp_phrase names;
	struct rp_phrase missing[4]; /* each has a part and the reason, in whole sentences */
	unsigned int missing_count;
};

/* In bundle_parts.c. */
void bundle_add_parts(struct bundle *bundle, struct tarball *tarball,
		      struct bundle_contents *contents);

/* Probes whose answers our own port dropped are no outage of the path. */
#pragma once

#include "evidence/evidence.h"

/* Counts the probes of such outages among the other unanswered ones. */
void rp_withdraw_own_outages(struct rp_evidence *evidence);

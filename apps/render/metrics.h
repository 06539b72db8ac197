/* The figures of monitor as metrics for Prometheus. Their names are public: see docs/metrics.md. */
#pragma once

#include "monitor/figures.h"
#include "render/exposition.h"

void metrics_render(struct exposition *out, const struct rp_figures *figures);

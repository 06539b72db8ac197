/* Naming the clocks behind the times of lat. */
#include <inttypes.h>

#include "render/columns.h"
#include "render/json.h"
#include "render/results.h"
#include "render/text.h"

void clocks_print(const struct results *all)
{
	if (!all->nic_samples) {
		text_line(stdout, "Clock", "All times are by the software clock.");
		return;
	}
	text_line(stdout, "Clock",
		  "The NIC's times are by the clock of %s, at %g MHz, for %" PRIu64 " of %" PRIu64
		  " round trips. The others are by the software clock.",
		  all->rdma_device_name, (double)all->nic_clock_khz / 1e3, all->nic_samples,
		  all->samples);
}

const char *clocks_name(const struct results *all)
{
	return all->nic_samples ? "software and NIC clocks" : "software clock";
}

void clocks_add_json(json_t *object, const struct rp_nic_times *nic)
{
	json_object_set_new(object, "clock", json_string(nic->rtt_ns.samples ? "nic" : "software"));
	json_object_set_new(object, "nic_samples", json_count(nic->rtt_ns.samples));
	json_object_set_new(object, "nic_rtt_ns", json_times(&nic->rtt_ns, false));
	json_object_set_new(object, "host_ns", json_times(&nic->host_ns, false));
}

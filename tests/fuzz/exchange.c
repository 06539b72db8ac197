/* The message in which perftest describes a QP. What can be read must survive being written. */
#include "fuzz.h"
#include "peer/perftest_key.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char text[RP_PERFTEST_KEY_BYTES] = "";
	struct rp_perftest_key key, again;

	memcpy(text, data, rp_min(size, sizeof(text)));
	if (!rp_perftest_key_read(text, &key))
		return 0;
	rp_perftest_key_write(&key, text);
	require(rp_perftest_key_read(text, &again) && again.max_reads == key.max_reads &&
		again.qpn == key.qpn && again.psn == key.psn && again.rkey == key.rkey &&
		again.addr == key.addr && rp_gid_equal(&again.gid, &key.gid));
	return 0;
}

/* cmocka, with the headers that it wants first, and a QP to test with. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "rc/qp.h"

#define TEST(name) static void name(void **state __attribute__((unused)))

#define RUN_TESTS(...)                                                                             \
	int main(void)                                                                             \
	{                                                                                          \
		const struct CMUnitTest tests[] = { __VA_ARGS__ };                                 \
		return cmocka_run_group_tests(tests, NULL, NULL);                                  \
	}
#define CASE cmocka_unit_test

static inline struct rp_qp test_qp(uint32_t psn, uint32_t pmtu)
{
	return (struct rp_qp){
		.path = { .sgid = RP_GID_IPV4(192, 0, 2, 1), .dgid = RP_GID_IPV4(192, 0, 2, 2) },
		.local_qpn = 0x21,
		.remote_qpn = 0x21,
		.pmtu = pmtu,
		.psn = psn,
		.rkey = 0x1234,
		.addr = 0x10000,
		.max_reads = 4,
	};
}

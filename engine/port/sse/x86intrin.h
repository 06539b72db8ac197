/*
 * Stands in for the compiler's header, which DPDK's headers include although they use only SSE.
 * That one declares thousands of AVX functions, which take longer to compile than our own code.
 */
#pragma once

#include <smmintrin.h>

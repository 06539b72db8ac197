/* The parts of ethtool that need no root. */
#pragma once

#include "base/util.h"

/* Calls @each for every line of 'ethtool -S'. */
void rp_ethtool_statistics(const char *netdev,
			   void (*each)(void *context, const char *netdev, const char *name,
					uint64_t value),
			   void *context);

/* True if 'ethtool -k' shows that feature as on. */
bool rp_ethtool_feature(const char *netdev, const char *feature);

/* The part of a result that raw lat and raw bw fill in alike. Private to measure/. */
#pragma once

#include "measure/lane.h"

/* Asks the server what it got of result->tx_frames. False if it cannot or does not say. */
bool rp_raw_result_tally(struct rp_raw_client *client, struct rp_result *result);

/* Works out the bytes from the frames. */
void rp_raw_result_volume(const struct rp_raw_client *client, struct rp_result *result);

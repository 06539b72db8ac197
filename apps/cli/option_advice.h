/* What to write instead of a value that is a common mistake. Each is empty if it has no advice. */
#pragma once

#include "base/phrase.h"

/* For a @text that the option @name has refused. */
struct rp_phrase advice_for_value(const char *name, const char *text);

/* The option that other tools mean by the name @typed; NULL if there is none. */
const char *advice_for_foreign_option(const char *typed);

/* For a @text that is no address. */
struct rp_phrase advice_for_address(const char *text);

/* For a @text that is neither an address nor a host name. */
struct rp_phrase advice_for_host(const char *text);

/* For a device that is written as NCCL_IB_HCA or UCX_NET_DEVICES has it. */
struct rp_phrase advice_for_device(const char *text);

/* The same for a list of devices, where a name may have a port. */
struct rp_phrase advice_for_listed_device(const char *text);

#include "base/stop.h"

atomic_bool rp_stop_flag;

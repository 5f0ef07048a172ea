/* The signals that end a server. They are blocked in every thread, and the main thread takes them when it is ready. */
#pragma once

#include "common/base.h"

/* Call before any thread starts. Commands other than `serve` keep the default action for SIGINT and SIGTERM. */
void signals_prepare(bool serving);
/* True if SIGINT or SIGTERM came within the time. */
bool signals_wait_for_stop(int64_t timeout_ms);

/* The signals that a server obeys. They are blocked in every thread, and the main thread takes them when it is ready.
 */
#pragma once

#include "common/base.h"

/* Call before any thread starts. Commands other than `serve` keep the default action for SIGINT and SIGTERM. */
void signals_prepare(bool serving);
/* Makes signals_wait_for_stop call `action` for SIGHUP, which otherwise ends the process. Call before any thread
 * starts. */
void signals_on_hangup(void (*action)(void));
/* True if SIGINT or SIGTERM came within the time. It may return false sooner. */
bool signals_wait_for_stop(int64_t timeout_ms);

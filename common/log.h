/* The log: one line per event on stderr, as text or JSON. Values are escaped, so users' text cannot forge a line. */
#pragma once

#include <jansson.h>

#include "common/base.h"

enum log_level {
    LOG_LEVEL_DEBUG,
    LOG_LEVEL_INFO,
    LOG_LEVEL_WARN,
    LOG_LEVEL_ERROR,
};

/* Call before threads start. The default is text, from LOG_LEVEL_INFO up. */
void log_configure(enum log_level least, bool as_json);
/* Takes over `fields`, an object or NULL. */
void log_event(enum log_level level, const char *message, json_t *fields);
void log_printf(enum log_level level, const char *format, ...) PRINTF_LIKE(2, 3);

#define log_debug(...) log_printf(LOG_LEVEL_DEBUG, __VA_ARGS__)
#define log_info(...) log_printf(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_warn(...) log_printf(LOG_LEVEL_WARN, __VA_ARGS__)
#define log_error(...) log_printf(LOG_LEVEL_ERROR, __VA_ARGS__)

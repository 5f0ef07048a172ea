#include "common/log.h"

#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/files.h"
#include "common/json.h"
#include "common/text.h"

static const char *const level_names[] = { "debug", "info", "warn", "error" };
static enum log_level least_level = LOG_LEVEL_INFO;
static bool json_lines;

void log_configure(enum log_level least, bool as_json)
{
    least_level = least;
    json_lines = as_json;
}

/* Control characters and bytes that are not UTF-8 become \xNN. */
static void add_escaped(struct buf *line, const char *text)
{
    for (size_t left = strlen(text); left > 0;) {
        size_t step = utf8_char_length(text, left);
        if (step && !text_has_control(text, step)) {
            buf_add(line, text, step);
        } else {
            buf_printf(line, "\\x%02x", (unsigned char)*text);
            step = 1;
        }
        text += step;
        left -= step;
    }
}

static void add_value(struct buf *line, const json_t *value)
{
    const char *text = json_string_value(value);
    if (text && *text && !strpbrk(text, " \"\\")) {
        add_escaped(line, text);
        return;
    }
    AUTO_BUF struct buf quoted = { 0 };
    json_write(&quoted, value, 0);
    add_escaped(line, quoted.data);
}

static void format_text(struct buf *line, enum log_level level, const char *message, json_t *fields)
{
    char now[TIME_TEXT_SIZE];
    buf_printf(line, "%s %-5s ", clock_format(clock_unix_us(), now), level_names[level]);
    add_escaped(line, message);
    const char *key;
    json_t *value;
    json_object_foreach (fields, key, value) {
        buf_putc(line, ' ');
        add_escaped(line, key);
        buf_putc(line, '=');
        add_value(line, value);
    }
}

static void format_json(struct buf *line, enum log_level level, const char *message, json_t *fields)
{
    AUTO_JSON json_t *event = json_pack("{s:o, s:s, s:o}", "time", json_from_time(clock_unix_us()), "level",
                                        level_names[level], "message", json_from_text(message));
    json_object_update_missing(event, fields);
    json_write(line, event, 0);
}

void log_event(enum log_level level, const char *message, json_t *fields)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    AUTO_JSON json_t *owned = fields;
    if (level < least_level)
        return;

    AUTO_BUF struct buf line = { 0 };
    (json_lines ? format_json : format_text)(&line, level, message, owned);
    buf_putc(&line, '\n');

    AUTO_ERR struct err err = { 0 };
    pthread_mutex_lock(&lock);
    enum rc rc = file_write_all(STDERR_FILENO, line.data, line.length, &err);
    pthread_mutex_unlock(&lock);
    (void)rc; /* there is nowhere left to report it */
}

void log_printf(enum log_level level, const char *format, ...)
{
    if (level < least_level)
        return;
    va_list args;
    va_start(args, format);
    AUTO_FREE char *message = xvasprintf(format, args);
    va_end(args);
    log_event(level, message, NULL);
}

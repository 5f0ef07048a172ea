#include "clients/cli/ui/term.h"

#include <locale.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

#include "clients/cli/config.h"

static pthread_mutex_t output_lock = PTHREAD_MUTEX_INITIALIZER;
static bool status_drawn;
static bool is_quiet;

void term_set_quiet(bool quiet)
{
    is_quiet = quiet;
    (void)setlocale(LC_CTYPE, "C.UTF-8"); /* all text is UTF-8, whatever the user's locale can show */
}

bool term_is_live(FILE *stream)
{
    return isatty(fileno(stream)) && !text_equal(getenv("TERM"), "dumb");
}

bool term_shows_status(void)
{
    return !is_quiet && term_is_live(stderr);
}

bool term_is_utf8(void)
{
    static const char *const names[] = { "LC_ALL", "LC_CTYPE", "LANG" };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *locale = config_variable(names[i]);
        if (locale)
            return strcasestr(locale, "utf-8") || strcasestr(locale, "utf8");
    }
    return false;
}

size_t term_columns(FILE *stream)
{
    struct winsize size = { 0 };
    return ioctl(fileno(stream), TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80;
}

/* The length of the next character in bytes. Its width is -1 if it must not be written. */
static size_t next_character(const char *text, int *out_width)
{
    mbstate_t state = { 0 };
    wchar_t character = 0;
    size_t length = mbrtowc(&character, text, strnlen(text, 4), &state);
    *out_width = length > 4 ? -1 : wcwidth(character);
    return length > 4 ? 1 : length;
}

size_t term_text_width(const char *text)
{
    size_t total = 0;
    while (*text) {
        int width = 0;
        text += next_character(text, &width);
        total += width < 0 ? 1 : (size_t)width;
    }
    return total;
}

void term_paint(struct buf *out, FILE *stream, enum style style, const char *text)
{
    static const char *const codes[] = {
        [STYLE_BOLD] = "1",    [STYLE_DIM] = "2",  [STYLE_GOOD] = "32",
        [STYLE_NOTICE] = "33", [STYLE_BAD] = "31", [STYLE_ACCENT] = "36",
    };
    bool colour = style != STYLE_PLAIN && *text && !config_variable("NO_COLOR") && term_is_live(stream);
    if (colour)
        buf_printf(out, "\033[%sm", codes[style]);
    while (*text) {
        int width = 0;
        size_t length = next_character(text, &width);
        if (width < 0)
            buf_putc(out, *text == '\n' || *text == '\t' ? ' ' : '?');
        else
            buf_add(out, text, length);
        text += length;
    }
    if (colour)
        buf_puts(out, "\033[0m");
}

static void erase_status(void)
{
    if (status_drawn)
        (void)fputs("\r\033[K", stderr);
    status_drawn = false;
}

void term_put(FILE *stream, const struct buf *line)
{
    pthread_mutex_lock(&output_lock);
    erase_status();
    (void)fprintf(stream, "%s\n", buf_text(line));
    pthread_mutex_unlock(&output_lock);
}

void term_vline(FILE *stream, enum style style, const char *format, va_list arguments)
{
    AUTO_FREE char *text = NULL;
    AUTO_BUF struct buf line = { 0 };
    if (vasprintf(&text, format, arguments) < 0)
        abort();
    term_paint(&line, stream, style, text);
    term_put(stream, &line);
}

void term_line(FILE *stream, enum style style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    term_vline(stream, style, format, arguments);
    va_end(arguments);
}

void term_notice(const char *format, ...)
{
    if (is_quiet)
        return;
    va_list arguments;
    va_start(arguments, format);
    term_vline(stderr, STYLE_NOTICE, format, arguments);
    va_end(arguments);
}

void term_json(const json_t *value, unsigned indent)
{
    AUTO_BUF struct buf text = { 0 };
    json_write(&text, value, indent);
    term_put(stdout, &text);
}

void term_status(const char *text)
{
    pthread_mutex_lock(&output_lock);
    if (text) {
        (void)fprintf(stderr, "\r%s\033[K", text);
        status_drawn = true;
    } else {
        erase_status();
    }
    pthread_mutex_unlock(&output_lock);
}

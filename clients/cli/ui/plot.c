#include "clients/cli/ui/plot.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "clients/cli/ui/table.h"

/* A character holds 2 by 4 dots. */
struct canvas {
    uint8_t *cells;
    size_t columns;
    size_t rows;
    bool log_scale;
    int64_t first_step;
    int64_t last_step;
    double lowest; /* on the scale */
    double highest;
};

static int64_t step_of(const json_t *point)
{
    return json_integer_value(json_array_get(point, 0));
}

/* Not finite for a value that has no place on the scale. */
static double height_of(const struct canvas *canvas, const json_t *point)
{
    double value = NAN;
    if (!json_to_double(json_array_get(point, 1), &value))
        return NAN;
    return canvas->log_scale ? log10(value) : value;
}

/* Which of `dots` a value falls on. Halving first keeps the widest range finite. */
static long scale(double value, double low, double high, size_t dots)
{
    double share = high / 2 > low / 2 ? (value / 2 - low / 2) / (high / 2 - low / 2) : 0.5;
    return lround(fmin(fmax(share, 0), 1) * (double)(dots - 1));
}

static void draw_line(struct canvas *canvas, long from_x, long from_y, long to_x, long to_y)
{
    static const uint8_t bits[4][2] = { { 0x01, 0x08 }, { 0x02, 0x10 }, { 0x04, 0x20 }, { 0x40, 0x80 } };
    long length = (long)max_u64(max_u64((uint64_t)labs(to_x - from_x), (uint64_t)labs(to_y - from_y)), 1);
    for (long i = 0; i <= length; i++) {
        size_t x = (size_t)(from_x + (to_x - from_x) * i / length);
        size_t y = canvas->rows * 4 - 1 - (size_t)(from_y + (to_y - from_y) * i / length);
        canvas->cells[y / 4 * canvas->columns + x / 2] |= bits[y % 4][x % 2];
    }
}

static void draw_curve(struct canvas *canvas, const json_t *points)
{
    long last_x = -1;
    long last_y = -1;
    for (size_t i = 0; i < json_array_size(points); i++) {
        const json_t *point = json_array_get(points, i);
        double height = height_of(canvas, point);
        if (!isfinite(height)) {
            last_x = -1;
            continue;
        }
        long x =
            scale((double)step_of(point), (double)canvas->first_step, (double)canvas->last_step, canvas->columns * 2);
        long y = scale(height, canvas->lowest, canvas->highest, canvas->rows * 4);
        draw_line(canvas, last_x < 0 ? x : last_x, last_x < 0 ? y : last_y, x, y);
        last_x = x;
        last_y = y;
    }
}

static void print_row(const struct canvas *canvas, size_t row, bool utf8)
{
    AUTO_BUF struct buf line = { 0 };
    AUTO_BUF struct buf dots = { 0 };
    double share = (double)row / (double)(canvas->rows - 1);
    double height = canvas->highest * (1 - share) + canvas->lowest * share;
    if (row == 0 || row == canvas->rows - 1 || row == canvas->rows / 2)
        buf_printf(&line, "%11.4g %s", canvas->log_scale ? pow(10, height) : height, utf8 ? "┤" : "+");
    else
        buf_printf(&line, "%11s %s", "", utf8 ? "│" : "|");

    const uint8_t *cells = canvas->cells + row * canvas->columns;
    size_t used = canvas->columns;
    while (used && !cells[used - 1])
        used--;
    for (size_t i = 0; i < used; i++) {
        if (cells[i] && utf8) /* U+2800 plus the dots */
            buf_printf(&dots, "\xe2%c%c", 0xa0 | cells[i] >> 6, 0x80 | (cells[i] & 0x3f));
        else
            buf_putc(&dots, cells[i] ? '*' : ' ');
    }
    term_paint(&line, stdout, STYLE_ACCENT, buf_text(&dots));
    term_put(stdout, &line);
}

static void print_canvas(struct arena *arena, const struct canvas *canvas)
{
    bool utf8 = term_is_utf8();
    for (size_t row = 0; row < canvas->rows; row++)
        print_row(canvas, row, utf8);
    AUTO_BUF struct buf axis = { 0 };
    buf_printf(&axis, "%11s %s", "", utf8 ? "└" : "+");
    for (size_t i = 0; i < canvas->columns; i++)
        buf_puts(&axis, utf8 ? "─" : "-");
    term_put(stdout, &axis);
    const char *first = show_int(arena, canvas->first_step);
    term_line(stdout, STYLE_PLAIN, "%*s%s %*lld", PLOT_MARGIN_COLUMNS, "", first,
              (int)canvas->columns - (int)strlen(first) - 1, (long long)canvas->last_step);
}

void plot_print(struct arena *arena, const char *name, const json_t *points, size_t columns, size_t rows,
                bool log_scale)
{
    size_t count = json_array_size(points);
    const json_t *last = json_array_get(points, count - 1);
    struct canvas canvas = {
        .cells = arena_alloc(arena, columns, rows),
        .columns = columns,
        .rows = rows,
        .log_scale = log_scale,
        .first_step = step_of(json_array_get(points, 0)),
        .last_step = step_of(last),
        .lowest = INFINITY,
        .highest = -INFINITY,
    };
    size_t left_out = 0;
    for (size_t i = 0; i < count; i++) {
        double height = height_of(&canvas, json_array_get(points, i));
        left_out += !isfinite(height);
        if (isfinite(height)) {
            canvas.lowest = fmin(canvas.lowest, height);
            canvas.highest = fmax(canvas.highest, height);
        }
    }
    term_line(stdout, STYLE_BOLD, "%s: %s at step %lld", name, show_value(arena, json_array_get(last, 1)),
              (long long)canvas.last_step);
    if (left_out < count) {
        draw_curve(&canvas, points);
        print_canvas(arena, &canvas);
    }
    if (left_out)
        term_line(stdout, STYLE_NOTICE, "%s not drawn: NaN%s", show_count(arena, left_out, "point"),
                  log_scale ? ", infinite or not above 0" : " or infinite");
}

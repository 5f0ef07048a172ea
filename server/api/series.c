#include "server/api/series.h"

#include <inttypes.h>
#include <string.h>

#include "server/api/api.h"

enum {
    PIECE_BYTES = 256 * 1024
};

#define FORMULA_STARTS "=+-@"

struct series_writer {
    struct curves curves;
    struct curve_reader **readers;
    enum rc (*write_some)(struct series_writer *writer, struct buf *out, struct err *err);
    size_t current; /* JSON: the curve being written */
    bool in_series; /* JSON: it has a point already */
    bool done;
    struct buf ready; /* written before the status was chosen */
};

static void open_series(const struct series_writer *writer, struct buf *out)
{
    AUTO_JSON json_t *name = json_from_text(writer->curves.items[writer->current].name);
    json_write(out, name, 0);
    buf_puts(out, ":[");
}

static void begin_json(struct series_writer *writer, struct buf *out)
{
    buf_puts(out, "{\"series\":{");
    writer->done = writer->curves.count == 0;
    if (writer->done)
        buf_puts(out, "}}\n");
    else
        open_series(writer, out);
}

static enum rc write_json_point(struct series_writer *writer, struct buf *out, struct err *err)
{
    const struct point *point = NULL;
    if (curve_reader_peek(writer->readers[writer->current], &point, err))
        return err->code;
    if (point) {
        AUTO_JSON json_t *value = json_from_double(point->value);
        buf_printf(out, "%s[%" PRId64 ",", writer->in_series ? "," : "", point->step);
        json_write(out, value, 0);
        buf_putc(out, ']');
        curve_reader_advance(writer->readers[writer->current]);
    } else if (++writer->current < writer->curves.count) {
        buf_puts(out, "],");
        open_series(writer, out);
    } else {
        buf_puts(out, "]}}\n");
        writer->done = true;
    }
    writer->in_series = point != NULL;
    return RC_OK;
}

/* A spreadsheet runs a cell that starts like a formula, quoted or not, and where the separator is the semicolon it
 * also starts a cell after each of those. An apostrophe in front makes it text. */
static void write_csv_name(struct buf *out, const char *name)
{
    bool quoted = strpbrk(name, ",;\"") != NULL;
    bool starts_cell = true;
    buf_puts(out, quoted ? ",\"" : ",");
    for (const char *at = name; *at; at++) {
        if (starts_cell && strchr(FORMULA_STARTS, *at))
            buf_putc(out, '\'');
        if (*at == '"')
            buf_putc(out, '"');
        buf_putc(out, *at);
        starts_cell = *at == ';' || (starts_cell && (*at == ' ' || *at == '"'));
    }
    buf_puts(out, quoted ? "\"" : "");
}

static void begin_csv(const struct series_writer *writer, struct buf *out)
{
    buf_puts(out, "step");
    for (size_t i = 0; i < writer->curves.count; i++)
        write_csv_name(out, writer->curves.items[i].name);
    buf_putc(out, '\n');
}

static enum rc write_csv_row(struct series_writer *writer, struct buf *out, struct err *err)
{
    const struct point *point = NULL;
    int64_t step = NO_STEP;
    for (size_t i = 0; i < writer->curves.count; i++) {
        if (curve_reader_peek(writer->readers[i], &point, err))
            return err->code;
        if (point && (step == NO_STEP || point->step < step))
            step = point->step;
    }
    writer->done = step == NO_STEP;
    if (writer->done)
        return RC_OK;

    buf_printf(out, "%" PRId64, step);
    for (size_t i = 0; i < writer->curves.count; i++) {
        if (curve_reader_peek(writer->readers[i], &point, err))
            return err->code;
        buf_putc(out, ',');
        if (point && point->step == step) {
            buf_puts(out, format_double(point->value, (char[NUMBER_TEXT_SIZE]){ 0 }));
            curve_reader_advance(writer->readers[i]);
        }
    }
    buf_putc(out, '\n');
    return RC_OK;
}

static enum rc write_piece(struct series_writer *writer, struct buf *out, struct err *err)
{
    size_t enough = out->length + PIECE_BYTES;
    while (!writer->done && out->length < enough)
        if (writer->write_some(writer, out, err))
            return err->code;
    return RC_OK;
}

static enum rc produce(void *context, struct buf *out, struct err *err)
{
    struct series_writer *writer = context;
    if (writer->ready.length == 0)
        return write_piece(writer, out, err);
    buf_add(out, writer->ready.data, writer->ready.length);
    buf_truncate(&writer->ready, 0);
    return RC_OK;
}

static void free_buf(void *buf)
{
    buf_free(buf);
}

enum rc series_reply(struct request *req, const struct curve_view *view, struct curves curves, int64_t most_points,
                     bool as_csv, struct err *err)
{
    struct call call = api_call(req);
    struct series_writer *writer = ARENA_NEW(req->arena, struct series_writer, 1);
    writer->curves = curves;
    writer->readers = ARENA_NEW(req->arena, struct curve_reader *, curves.count);
    writer->write_some = as_csv ? write_csv_row : write_json_point;
    arena_defer(req->arena, free_buf, &writer->ready);
    for (size_t i = 0; i < curves.count; i++)
        writer->readers[i] =
            curve_reader_new(&call.sql, view, curves.items[i].id, most_points, as_csv ? curves.count : 1);

    if (as_csv)
        begin_csv(writer, &writer->ready);
    else
        begin_json(writer, &writer->ready);
    if (write_piece(writer, &writer->ready, err))
        return err->code;

    const char *type = as_csv ? "text/csv; charset=utf-8" : "application/json";
    if (as_csv) /* names of projects and runs need no escaping */
        reply_header(req, "Content-Disposition", "attachment; filename=\"%s-%s.csv\"", request_param(req, "project"),
                     request_param(req, "run"));
    if (writer->done)
        return reply_bytes(req, 200, type, writer->ready.data, writer->ready.length);
    return reply_stream(req, type, produce, writer);
}

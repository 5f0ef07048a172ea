/* Reads the columns of a result, which arrive in PostgreSQL's binary forms. */
#include <endian.h>
#include <libpq-fe.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/log.h"
#include "server/db/query.h"
#include "server/db/types.h"

#define POSTGRES_EPOCH_US INT64_C(946684800000000) /* 2000-01-01 */

enum {
    ARRAY_LENGTH_AT = 12, /* an array with no items ends here */
    ARRAY_ITEMS_AT = 20,
};

struct cell {
    const char *data; /* NULL for SQL NULL */
    size_t size;
    Oid type;
};

bool rows_next(struct rows *rows)
{
    if (rows->row + 1 >= (int)rows->count)
        return false;
    rows->row++;
    rows->column = 0;
    return true;
}

bool row_is_null(const struct rows *rows)
{
    return PQgetisnull(rows->result, rows->row, rows->column);
}

/* Reading a column as the wrong type is a bug in the query's function, and would otherwise yield a wrong number. */
static void require(const struct rows *rows, bool holds, const char *wanted)
{
    if (holds)
        return;
    const char *name = PQfname(rows->result, rows->column - 1);
    log_error("bug: column %d (%s) of a query's row %d cannot be read as %s", rows->column, name ? name : "absent",
              rows->row, wanted);
    abort();
}

static struct cell next_cell(struct rows *rows)
{
    int column = rows->column++;
    require(rows, rows->row >= 0 && column < PQnfields(rows->result), "anything");
    if (PQgetisnull(rows->result, rows->row, column))
        return (struct cell){ 0 };
    return (struct cell){
        .data = PQgetvalue(rows->result, rows->row, column),
        .size = (size_t)PQgetlength(rows->result, rows->row, column),
        .type = PQftype(rows->result, column),
    };
}

static struct cell next_cell_of(struct rows *rows, enum type_oid type, const char *wanted)
{
    struct cell cell = next_cell(rows);
    require(rows, !cell.data || cell.type == type, wanted);
    return cell;
}

static int32_t int32_at(const char *data)
{
    uint32_t wire = 0;
    memcpy(&wire, data, sizeof wire);
    return (int32_t)be32toh(wire);
}

/* Copies an int8 or a float8 into `out`. */
static void copy_word(void *out, const char *data)
{
    uint64_t bits = 0;
    memcpy(&bits, data, sizeof bits);
    bits = be64toh(bits);
    memcpy(out, &bits, sizeof bits);
}

int64_t row_int(struct rows *rows)
{
    struct cell cell = next_cell(rows);
    if (!cell.data)
        return 0;
    if (cell.type == OID_BOOL)
        return cell.data[0] != 0;
    if (cell.type == OID_INT2)
        return (int16_t)((uint8_t)cell.data[0] << 8 | (uint8_t)cell.data[1]);
    if (cell.type == OID_INT4)
        return int32_at(cell.data);
    require(rows, cell.type == OID_INT8, "an integer");
    int64_t value = 0;
    copy_word(&value, cell.data);
    return value;
}

double row_double(struct rows *rows)
{
    struct cell cell = next_cell_of(rows, OID_FLOAT8, "float8");
    double value = NAN;
    if (cell.data)
        copy_word(&value, cell.data);
    return value;
}

bool row_bool(struct rows *rows)
{
    return row_int(rows) != 0;
}

/* libpq ends every value with a NUL, binary ones too. */
const char *row_text(struct rows *rows)
{
    struct cell cell = next_cell(rows);
    if (!cell.data)
        return NULL;
    if (cell.type == OID_JSONB)
        return cell.data + 1; /* past its version byte */
    require(rows, cell.type == OID_TEXT || cell.type == OID_JSON || cell.type == OID_NAME || cell.type == OID_VARCHAR,
            "text");
    return cell.data;
}

json_t *row_json(struct rows *rows)
{
    return json_parse_stored(rows->arena, row_text(rows));
}

json_t *row_written_json(struct rows *rows)
{
    const char *text = row_text(rows);
    if (text && (text[0] == '{' || text[0] == '['))
        return arena_json(rows->arena, json_from_written(text));
    return json_parse_stored(rows->arena, text);
}

int64_t row_time_us(struct rows *rows)
{
    struct cell cell = next_cell_of(rows, OID_TIMESTAMPTZ, "timestamptz");
    if (!cell.data)
        return 0;
    int64_t value = 0;
    copy_word(&value, cell.data);
    return value == INT64_MAX || value == INT64_MIN ? value : value + POSTGRES_EPOCH_US; /* infinities stay */
}

struct digest row_digest(struct rows *rows)
{
    struct cell cell = next_cell_of(rows, OID_BYTEA, "a digest");
    struct digest digest = { 0 };
    require(rows, !cell.data || cell.size == DIGEST_BYTES, "a digest");
    if (cell.data)
        memcpy(digest.bytes, cell.data, DIGEST_BYTES);
    return digest;
}

const void *row_bytes(struct rows *rows, size_t *out_size)
{
    struct cell cell = next_cell(rows);
    *out_size = cell.size;
    return cell.data;
}

struct array {
    const char *next;
    size_t count;
};

static struct array next_array(struct rows *rows, enum type_oid type, const char *wanted)
{
    struct cell cell = next_cell_of(rows, type, wanted);
    if (!cell.data || cell.size <= ARRAY_LENGTH_AT)
        return (struct array){ 0 };
    require(rows, int32_at(cell.data) == 1, "an array of one dimension");
    return (struct array){ cell.data + ARRAY_ITEMS_AT, (size_t)int32_at(cell.data + ARRAY_LENGTH_AT) };
}

static struct cell next_item(struct array *array)
{
    int32_t size = int32_at(array->next);
    array->next += sizeof size;
    if (size < 0)
        return (struct cell){ 0 };
    array->next += size;
    return (struct cell){ .data = array->next - size, .size = (size_t)size };
}

struct strings row_strings(struct rows *rows)
{
    struct array array = next_array(rows, OID_TEXT_ARRAY, "text[]");
    struct strings list = { 0 };
    for (size_t i = 0; i < array.count; i++) {
        struct cell item = next_item(&array);
        strings_add(rows->arena, &list, item.data ? arena_strndup(rows->arena, item.data, item.size) : NULL);
    }
    return list;
}

const int64_t *row_ints(struct rows *rows, size_t *out_count)
{
    struct array array = next_array(rows, OID_INT8_ARRAY, "int8[]");
    int64_t *values = ARENA_NEW(rows->arena, int64_t, array.count);
    for (size_t i = 0; i < array.count; i++) {
        struct cell item = next_item(&array);
        if (item.data)
            copy_word(&values[i], item.data);
    }
    *out_count = array.count;
    return values;
}

const double *row_doubles(struct rows *rows, size_t *out_count)
{
    struct array array = next_array(rows, OID_FLOAT8_ARRAY, "float8[]");
    double *values = ARENA_NEW(rows->arena, double, array.count);
    for (size_t i = 0; i < array.count; i++) {
        struct cell item = next_item(&array);
        values[i] = NAN;
        if (item.data)
            copy_word(&values[i], item.data);
    }
    *out_count = array.count;
    return values;
}

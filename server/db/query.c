/* Arguments on their way to PostgreSQL, and running a statement. rows.c reads what comes back. */
#include "server/db/query.h"

#include <endian.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "server/db/connection.h"
#include "server/db/types.h"

struct arg arg_int(int64_t value)
{
    return (struct arg){ .type = ARG_INT, .integer = value };
}

struct arg arg_id(int64_t value)
{
    return (struct arg){ .type = value ? ARG_INT : ARG_NULL, .integer = value };
}

struct arg arg_double(double value)
{
    return (struct arg){ .type = ARG_DOUBLE, .real = value };
}

struct arg arg_bool(bool value)
{
    return (struct arg){ .type = ARG_BOOL, .integer = value };
}

struct arg arg_text(const char *value)
{
    return (struct arg){ .type = value ? ARG_TEXT : ARG_NULL, .data = value };
}

struct arg arg_json(const json_t *value)
{
    return (struct arg){ .type = value ? ARG_JSON : ARG_NULL, .data = value };
}

struct arg arg_digest(const struct digest *value)
{
    return arg_bytes(value ? value->bytes : NULL, DIGEST_BYTES);
}

struct arg arg_bytes(const void *bytes, size_t size)
{
    return (struct arg){ .type = bytes ? ARG_BYTES : ARG_NULL, .data = bytes, .count = size };
}

struct arg arg_ints(const int64_t *values, size_t count)
{
    return (struct arg){ .type = ARG_INT_ARRAY, .data = values, .count = count };
}

struct arg arg_doubles(const double *values, size_t count)
{
    return (struct arg){ .type = ARG_DOUBLE_ARRAY, .data = values, .count = count };
}

struct arg arg_bools(const bool *values, size_t count)
{
    return (struct arg){ .type = ARG_BOOL_ARRAY, .data = values, .count = count };
}

struct arg arg_texts(const char *const *values, size_t count)
{
    return (struct arg){ .type = ARG_TEXT_ARRAY, .data = values, .count = count };
}

struct arg arg_digests(const struct digest *values, size_t count)
{
    return (struct arg){ .type = ARG_DIGEST_ARRAY, .data = values, .count = count };
}

struct arg arg_same(struct arg arg)
{
    return arg;
}

static void put_int32(struct buf *out, uint32_t value)
{
    uint32_t wire = htobe32(value);
    buf_add(out, &wire, sizeof wire);
}

static void put_item(struct buf *out, const void *bytes, size_t size)
{
    put_int32(out, bytes ? (uint32_t)size : UINT32_MAX);
    if (bytes)
        buf_add(out, bytes, size);
}

static void put_array_item(struct buf *out, const struct arg *arg, size_t index)
{
    if (arg->type == ARG_TEXT_ARRAY) {
        const char *text = ((const char *const *)arg->data)[index];
        put_item(out, text, text ? strlen(text) : 0);
    } else if (arg->type == ARG_DIGEST_ARRAY) {
        put_item(out, ((const struct digest *)arg->data)[index].bytes, DIGEST_BYTES);
    } else if (arg->type == ARG_BOOL_ARRAY) {
        put_item(out, &((const bool *)arg->data)[index], 1);
    } else {
        uint64_t bits = 0;
        memcpy(&bits, (const char *)arg->data + index * sizeof bits, sizeof bits);
        bits = htobe64(bits);
        put_item(out, &bits, sizeof bits);
    }
}

/* The binary form: dimensions, a flag that PostgreSQL recomputes, the item type, length, lower bound, the items. */
static void put_array(struct buf *out, const struct arg *arg)
{
    static const enum type_oid ITEM_TYPES[] = {
        [ARG_INT_ARRAY] = OID_INT8,  [ARG_DOUBLE_ARRAY] = OID_FLOAT8, [ARG_BOOL_ARRAY] = OID_BOOL,
        [ARG_TEXT_ARRAY] = OID_TEXT, [ARG_DIGEST_ARRAY] = OID_BYTEA,
    };
    put_int32(out, 1);
    put_int32(out, 0);
    put_int32(out, ITEM_TYPES[arg->type]);
    put_int32(out, (uint32_t)arg->count);
    put_int32(out, 1);
    for (size_t i = 0; i < arg->count; i++)
        put_array_item(out, arg, i);
}

static void add_parameter(struct arena *arena, struct parameters *parameters, const struct arg *arg)
{
    int at = parameters->count++;
    struct buf array = { 0 };
    switch (arg->type) {
    case ARG_NULL:
        break;
    case ARG_INT:
        parameters->values[at] = arena_printf(arena, "%" PRId64, arg->integer);
        break;
    case ARG_DOUBLE:
        parameters->values[at] = format_double(arg->real, arena_alloc(arena, NUMBER_TEXT_SIZE, 1));
        break;
    case ARG_BOOL:
        parameters->values[at] = arg->integer ? "t" : "f";
        break;
    case ARG_TEXT:
        parameters->values[at] = arg->data;
        break;
    case ARG_JSON:
        parameters->values[at] = json_text(arena, arg->data);
        break;
    case ARG_BYTES:
        parameters->values[at] = arg->data;
        parameters->lengths[at] = (int)arg->count;
        parameters->formats[at] = 1;
        break;
    default:
        put_array(&array, arg);
        arena_defer(arena, free, array.data);
        parameters->values[at] = array.data;
        parameters->lengths[at] = (int)array.length;
        parameters->formats[at] = 1;
    }
}

struct statement {
    const char *text;
    bool keep_plan;
    const struct parameters *parameters;
    PGresult **out;
};

static enum rc execute_on(struct db_connection *connection, void *context, struct err *err)
{
    const struct statement *statement = context;
    return connection_execute(connection, statement->text, statement->keep_plan, statement->parameters, statement->out,
                              err);
}

static enum rc execute(struct sql *sql, const char *text, bool keep_plan, struct args args, PGresult **out,
                       struct err *err)
{
    AUTO_ARENA struct arena *scratch = arena_new();
    struct parameters parameters = {
        .values = ARENA_NEW(scratch, const char *, args.count),
        .lengths = ARENA_NEW(scratch, int, args.count),
        .formats = ARENA_NEW(scratch, int, args.count),
    };
    for (size_t i = 0; i < args.count; i++)
        add_parameter(scratch, &parameters, &args.items[i]);
    struct statement statement = { text, keep_plan, &parameters, out };
    return sql->connection ? execute_on(sql->connection, &statement, err) : pool_use(sql, execute_on, &statement, err);
}

static void release_result(void *result)
{
    PQclear(result);
}

static struct rows rows_of(struct arena *arena, PGresult *result)
{
    return (struct rows){
        .count = (size_t)PQntuples(result),
        .affected = strtoull(PQcmdTuples(result), NULL, 10),
        .arena = arena,
        .result = result,
        .row = -1,
    };
}

static enum rc query(struct sql *sql, const char *text, bool keep_plan, struct args args, struct rows *out,
                     struct err *err)
{
    PGresult *result = NULL;
    if (execute(sql, text, keep_plan, args, &result, err))
        return err->code;
    arena_defer(sql->arena, release_result, result);
    *out = rows_of(sql->arena, result);
    return RC_OK;
}

enum rc sql_query(struct sql *sql, const char *text, struct args args, struct rows *out, struct err *err)
{
    return query(sql, text, true, args, out, err);
}

enum rc sql_query_once(struct sql *sql, const char *text, struct args args, struct rows *out, struct err *err)
{
    return query(sql, text, false, args, out, err);
}

enum rc sql_run(struct sql *sql, const char *text, struct args args, struct err *err)
{
    return execute(sql, text, true, args, NULL, err);
}

enum rc sql_run_once(struct sql *sql, const char *text, struct args args, struct err *err)
{
    return execute(sql, text, false, args, NULL, err);
}

enum rc sql_changes(struct sql *sql, const char *text, struct args args, bool *out_changed, struct err *err)
{
    struct rows rows;
    if (sql_query(sql, text, args, &rows, err))
        return err->code;
    *out_changed = rows.affected > 0;
    return RC_OK;
}

static enum rc query_int(struct sql *sql, const char *text, bool keep_plan, struct args args, int64_t *out,
                         struct err *err)
{
    AUTO_PGRESULT PGresult *result = NULL;
    if (execute(sql, text, keep_plan, args, &result, err))
        return err->code;
    struct rows rows = rows_of(sql->arena, result);
    *out = rows_next(&rows) ? row_int(&rows) : 0;
    return RC_OK;
}

enum rc sql_int(struct sql *sql, const char *text, struct args args, int64_t *out, struct err *err)
{
    return query_int(sql, text, true, args, out, err);
}

enum rc sql_int_once(struct sql *sql, const char *text, struct args args, int64_t *out, struct err *err)
{
    return query_int(sql, text, false, args, out, err);
}

enum rc sql_bool(struct sql *sql, const char *text, struct args args, bool *out, struct err *err)
{
    int64_t value = 0;
    if (sql_int(sql, text, args, &value, err))
        return err->code;
    *out = value != 0;
    return RC_OK;
}

static enum rc query_ints(struct sql *sql, const char *text, bool keep_plan, struct args args, const int64_t **out,
                          size_t *out_count, struct err *err)
{
    struct rows rows;
    if (query(sql, text, keep_plan, args, &rows, err))
        return err->code;
    int64_t *values = ARENA_NEW(sql->arena, int64_t, rows.count);
    for (size_t i = 0; rows_next(&rows); i++)
        values[i] = row_int(&rows);
    *out = values;
    *out_count = rows.count;
    return RC_OK;
}

enum rc sql_ints(struct sql *sql, const char *text, struct args args, const int64_t **out, size_t *out_count,
                 struct err *err)
{
    return query_ints(sql, text, true, args, out, out_count, err);
}

enum rc sql_ints_once(struct sql *sql, const char *text, struct args args, const int64_t **out, size_t *out_count,
                      struct err *err)
{
    return query_ints(sql, text, false, args, out, out_count, err);
}

enum rc sql_texts(struct sql *sql, const char *text, struct args args, struct strings *out, struct err *err)
{
    struct rows rows;
    if (sql_query(sql, text, args, &rows, err))
        return err->code;
    *out = (struct strings){ 0 };
    while (rows_next(&rows))
        strings_add(sql->arena, out, row_text(&rows));
    return RC_OK;
}

/* Running SQL. Only for the query files in this folder.
 *
 *     struct rows rows;
 *     if (sql_query(sql, "SELECT id, name FROM runs WHERE project_id = $1", ARGS(project_id), &rows, err))
 *         return err->code;
 *     while (rows_next(&rows)) {
 *         run->id = row_int(&rows);
 *         run->name = row_text(&rows);
 *     }
 *
 * Statements are prepared once per connection and found again by address, so `text` must be a constant.
 *
 * PostgreSQL plans a statement on a short array anew at every call, which takes longer than running it. Where one plan
 * suits any length, `unnest((SELECT $1::int8[]))` hides the length, and the prepared plan is kept. */
#pragma once

#include "common/digest.h"
#include "common/json.h"
#include "common/text.h"
#include "server/db/db.h"

enum arg_type {
    ARG_NULL,
    ARG_INT,
    ARG_DOUBLE,
    ARG_BOOL,
    ARG_TEXT,
    ARG_JSON,
    ARG_BYTES,
    ARG_INT_ARRAY,
    ARG_DOUBLE_ARRAY,
    ARG_BOOL_ARRAY,
    ARG_TEXT_ARRAY,
    ARG_DIGEST_ARRAY,
};

/* Scalars go as text, so PostgreSQL infers their types. Cast the rest: $1::bytea, ::int8[], ::float8[], ::bool[],
 * ::text[], ::bytea[]. */
struct arg {
    enum arg_type type;
    int64_t integer;
    double real;
    const void *data;
    size_t count;
};

struct args {
    const struct arg *items;
    size_t count;
};

struct arg arg_int(int64_t value);
struct arg arg_id(int64_t value); /* 0 is SQL NULL */
struct arg arg_double(double value);
struct arg arg_bool(bool value);
struct arg arg_text(const char *value); /* NULL is SQL NULL, here and in the next three */
struct arg arg_json(const json_t *value);
struct arg arg_digest(const struct digest *value);
struct arg arg_bytes(const void *bytes, size_t size);
struct arg arg_ints(const int64_t *values, size_t count);
struct arg arg_doubles(const double *values, size_t count);
struct arg arg_bools(const bool *values, size_t count);
struct arg arg_texts(const char *const *values, size_t count); /* items may be NULL */
struct arg arg_digests(const struct digest *values, size_t count);
struct arg arg_same(struct arg arg);

/* Picks the conversion from the C type. `true` and `false` are ints in C: write arg_bool(true). */
/* clang-format off */
#define ARG(value)                                                                                                     \
    _Generic((value), struct arg: arg_same, bool: arg_bool, double: arg_double, char *: arg_text,                      \
             const char *: arg_text, json_t *: arg_json, const json_t *: arg_json, struct digest *: arg_digest,        \
             const struct digest *: arg_digest, default: arg_int)(value)
#define ARGS_1(a) ARG(a)
#define ARGS_2(a, ...) ARG(a), ARGS_1(__VA_ARGS__)
#define ARGS_3(a, ...) ARG(a), ARGS_2(__VA_ARGS__)
#define ARGS_4(a, ...) ARG(a), ARGS_3(__VA_ARGS__)
#define ARGS_5(a, ...) ARG(a), ARGS_4(__VA_ARGS__)
#define ARGS_6(a, ...) ARG(a), ARGS_5(__VA_ARGS__)
#define ARGS_7(a, ...) ARG(a), ARGS_6(__VA_ARGS__)
#define ARGS_8(a, ...) ARG(a), ARGS_7(__VA_ARGS__)
#define ARGS_9(a, ...) ARG(a), ARGS_8(__VA_ARGS__)
#define ARGS_10(a, ...) ARG(a), ARGS_9(__VA_ARGS__)
#define ARGS_11(a, ...) ARG(a), ARGS_10(__VA_ARGS__)
#define ARGS_12(a, ...) ARG(a), ARGS_11(__VA_ARGS__)
#define ARGS_13(a, ...) ARG(a), ARGS_12(__VA_ARGS__)
#define ARGS_14(a, ...) ARG(a), ARGS_13(__VA_ARGS__)
#define ARGS_15(a, ...) ARG(a), ARGS_14(__VA_ARGS__)
#define ARGS_PICK(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, count, ...) count
#define ARGS_COUNT(...) ARGS_PICK(__VA_ARGS__, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0)
#define ARGS_PASTE(count) ARGS_##count
#define ARGS_EACH(count) ARGS_PASTE(count)
#define ARGS(...)                                                                                                      \
    ((struct args){ (const struct arg[]){ ARGS_EACH(ARGS_COUNT(__VA_ARGS__))(__VA_ARGS__) }, ARGS_COUNT(__VA_ARGS__) })
#define NO_ARGS ((struct args){ NULL, 0 })
/* clang-format on */

/* A result. It lasts as long as the arena, and so does the text read from it. */
struct rows {
    size_t count;    /* rows returned */
    size_t affected; /* rows inserted, updated or deleted */
    struct arena *arena;
    void *result;
    int row;
    int column;
};

MUST_CHECK enum rc sql_query(struct sql *sql, const char *text, struct args args, struct rows *out, struct err *err);
/* For a statement whose result does not matter. */
MUST_CHECK enum rc sql_run(struct sql *sql, const char *text, struct args args, struct err *err);
/* For one where it only matters whether a row was inserted, updated or deleted. */
MUST_CHECK enum rc sql_changes(struct sql *sql, const char *text, struct args args, bool *out_changed, struct err *err);
/* The first column of the first row; 0 if there is no row or it is NULL. A boolean reads as 0 or 1. */
MUST_CHECK enum rc sql_int(struct sql *sql, const char *text, struct args args, int64_t *out, struct err *err);
MUST_CHECK enum rc sql_bool(struct sql *sql, const char *text, struct args args, bool *out, struct err *err);
/* The first column of every row. */
MUST_CHECK enum rc sql_ints(struct sql *sql, const char *text, struct args args, const int64_t **out, size_t *out_count,
                            struct err *err);
MUST_CHECK enum rc sql_texts(struct sql *sql, const char *text, struct args args, struct strings *out, struct err *err);
/* Like those above, for text built at run time or whose best plan depends on its arguments: planned at each call. */
MUST_CHECK enum rc sql_query_once(struct sql *sql, const char *text, struct args args, struct rows *out,
                                  struct err *err);
MUST_CHECK enum rc sql_run_once(struct sql *sql, const char *text, struct args args, struct err *err);
MUST_CHECK enum rc sql_int_once(struct sql *sql, const char *text, struct args args, int64_t *out, struct err *err);
MUST_CHECK enum rc sql_ints_once(struct sql *sql, const char *text, struct args args, const int64_t **out,
                                 size_t *out_count, struct err *err);

/* Moves to the next row; call it before the first too. */
bool rows_next(struct rows *rows);
/* Whether the next column is NULL. Does not move on. */
bool row_is_null(const struct rows *rows);
/* Each reads the next column, so call them one per statement. NULL reads as 0, false, NaN, NULL or an empty list. */
int64_t row_int(struct rows *rows);   /* int2, int4, int8; cast a sum() to int8 */
double row_double(struct rows *rows); /* float8 */
bool row_bool(struct rows *rows);
const char *row_text(struct rows *rows);     /* text, json */
json_t *row_json(struct rows *rows);         /* json; the arena owns it */
json_t *row_written_json(struct rows *rows); /* the same, unparsed: see json_from_written */
int64_t row_time_us(struct rows *rows);      /* timestamptz, as Unix time */
struct digest row_digest(struct rows *rows);
const void *row_bytes(struct rows *rows, size_t *out_size);
struct strings row_strings(struct rows *rows);                   /* text[] */
const int64_t *row_ints(struct rows *rows, size_t *out_count);   /* int8[] */
const double *row_doubles(struct rows *rows, size_t *out_count); /* float8[] */

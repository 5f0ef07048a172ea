/* The conditions of `where=`, all of which a listed run must meet. */
#pragma once

#include "common/base.h"

enum {
    FILTER_MAX_CONDITIONS = 8,
    /* The flattened configs in the database hold only what a condition within these two limits can ask for. */
    CONDITION_MAX_BYTES = 1024,
    CONFIG_KEY_MAX_BYTES = 256,
};

/* A decimal number, in a condition or in a config's string, as a POSIX regular expression. A longer exponent is more
 * likely part of a commit's hash. */
#define DECIMAL_PATTERN "^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]{1,3})?$"

enum condition_subject {
    SUBJECT_CONFIG,
    SUBJECT_LAST, /* of a curve, like the next two */
    SUBJECT_MIN,
    SUBJECT_MAX,
};

enum filter_comparison {
    COMPARE_EQUAL,
    COMPARE_UNEQUAL,
    COMPARE_BELOW,
    COMPARE_AT_MOST,
    COMPARE_ABOVE,
    COMPARE_AT_LEAST,
};

enum operand_kind {
    OPERAND_NUMBER, /* a decimal, Infinity or -Infinity */
    OPERAND_WORD,   /* true, false, null or NaN */
    OPERAND_TEXT,
    OPERAND_LIST, /* as JSON */
};

/* Words and lists are only tested for equality. A curve is compared only with a number or NaN. */
struct condition {
    enum condition_subject subject;
    const char *key; /* a config's dotted key, or a metric's name */
    enum filter_comparison comparison;
    enum operand_kind kind;
    const char *operand;
    const char *python_operand; /* a word as Python prints it */
};

struct run_filter {
    const struct condition *conditions;
    size_t count;
};

static inline bool comparison_orders(enum filter_comparison comparison)
{
    return comparison != COMPARE_EQUAL && comparison != COMPARE_UNEQUAL;
}

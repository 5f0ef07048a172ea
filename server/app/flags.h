/* Settings, described by tables. Every flag `--foo-bar` is also the variable CKPTD_FOO_BAR, which the command line
 * overrides; `--help` is generated from the same tables. */
#pragma once

#include <stdio.h>

#include "common/err.h"
#include "common/text.h"

enum flag_type {
    FLAG_TEXT,     /* const char * */
    FLAG_BOOL,     /* bool; `--name` or `--name=false` */
    FLAG_COUNT,    /* uint64_t */
    FLAG_SIZE,     /* uint64_t bytes: 512, 64K, 10GiB */
    FLAG_DURATION, /* int64_t milliseconds: 0s, 90m, 7d */
    FLAG_LIST,     /* struct strings; separated by commas, and the flag may repeat */
    FLAG_CHOICE,   /* const char *; one of the words in `value`, as in "auto|on|off" */
};

struct flag {
    const char *name; /* without dashes; NULL ends a table */
    enum flag_type type;
    void *target;        /* a variable of the file that owns the table */
    const char *initial; /* the default, as one would type it; NULL leaves the target alone */
    const char *value;   /* what `--help` calls the value: "URL". NULL: by type */
    const char *help;    /* a few sentences, for `--help` and the manual */
    uint64_t min;        /* for counts, sizes and durations */
    uint64_t max;        /* 0: no upper limit */
    char separator;      /* for a list whose items hold commas; 0: a comma */
    bool secret;         /* never echoed, and also read from the file that CKPTD_FOO_BAR_FILE names */
    bool no_variable;    /* for a command's own options, such as --name or --yes: not read from the environment */
};

struct flag_tables {
    const struct flag **items;
    size_t count;
};

void flags_add_table(struct arena *arena, struct flag_tables *tables, const struct flag *table); /* NULL is fine */
/* Sets each target from its default, then its variable, then `words`. Words that are not flags go to `out_rest`. */
MUST_CHECK enum rc flags_parse(struct arena *arena, const struct flag_tables *tables, const struct strings *words,
                               struct strings *out_rest, struct err *err);
void flags_print_help(const struct flag *table, FILE *out);
/* One entry of `--help`, in two columns. */
void flags_print_entry(const char *term, const char *description, FILE *out);
void flags_print_paragraph(const char *text, FILE *out);

/* The inert tree that a pickle or a JSON text becomes. It lives in a region, and may share nodes or have cycles.
 * Every accessor takes NULL, or a value of another kind, and then finds nothing; so lookups chain. */
#pragma once

#include "server/formats/region.h"

enum {
    VALUE_MAX_TEXT_BYTES = 4096
};

enum value_kind {
    VALUE_NONE,
    VALUE_BOOL,
    VALUE_INT,
    VALUE_UINT, /* above INT64_MAX; `integer` has its bits */
    VALUE_FLOAT,
    VALUE_OPAQUE, /* too long to keep. For a text, `integer` and `length` say where in the file it is */
    VALUE_TEXT,
    VALUE_BYTES,
    VALUE_GLOBAL, /* "module.name" */
    VALUE_RECORD, /* an object that its reader folded into a few flat bytes: see pickle.h */
    VALUE_TUPLE,
    VALUE_PERSISTENT, /* a tuple that stands for something stored outside the pickle */
    VALUE_LIST,
    VALUE_DICT,
    VALUE_OBJECT, /* a call that was not made */
};

struct value {
    enum value_kind kind;
    uint32_t length; /* of text, bytes, a record or a tuple */
    union {
        int64_t integer;
        double real;
        const char *text; /* NUL-terminated */
        const void *record;
        const struct value *items;
        struct container *container;
    };
};

struct call {
    const char *callee;
    struct value arguments;
    struct value state;
};

struct container {
    struct batch *first;
    struct batch *last;
    struct call *call; /* objects only */
    uint32_t count;    /* values, keys included, whether kept or not */
    bool keyed;
    bool keeps_numbers; /* also long runs of them */
    bool shared;        /* the pickle refers to it from more than one place */
    bool visiting;      /* for a walk to mark its path with */
};

bool value_new_container(struct region *region, enum value_kind kind, struct value *out);
/* Copies values in; keys and values alternate if it is keyed. Long runs of plain numbers in a list are only counted. */
bool container_add(struct region *region, struct container *container, const struct value *values, size_t count);

/* Steps through a tuple, list, dict, or the items that were put in an object. Start from `{ .of = value }`. */
struct items {
    const struct value *of;
    const struct value *key; /* NULL unless keyed */
    const struct value *value;
    size_t index;
    const struct batch *batch;
    size_t next;
};
bool items_next(struct items *items);

/* The member of a dict, or the item or attribute of an object. */
const struct value *value_get(const struct value *value, const char *key);
/* The same among the first few only, for a lookup that is made for every node of a tree. */
const struct value *value_field(const struct value *value, const char *key);
const struct value *value_at(const struct value *sequence, size_t index);
const struct value *value_last(const struct value *sequence);
bool value_is(const struct value *value, enum value_kind kind);
const char *value_text(const struct value *value);
const char *value_global(const struct value *value);
const struct call *value_call(const struct value *value);
/* What an object was folded into. */
const void *value_record(const struct value *value);
/* A whole number from 0 to INT64_MAX. */
bool value_count(const struct value *value, uint64_t *out);
/* A tuple, list or torch.Size of at most `most` such numbers. */
bool value_counts(const struct value *value, size_t most, uint64_t *out, size_t *out_count);

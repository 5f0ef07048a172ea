/* What a driver implements. store.h states the contract; store.c checks keys and dispatches here. */
#pragma once

#include "storage/store.h"

struct store_range {
    const char *key;
    uint64_t size; /* of the whole object */
    uint64_t offset;
    uint64_t length; /* 0 only checks that the object is there, with that size */
};

/* Takes the bytes of a range in order. `position` counts from the range's start. */
typedef enum rc store_sink_fn(void *context, uint64_t position, const void *bytes, size_t length, struct err *err);

struct store_ops {
    enum rc (*begin)(struct store *store, const char *key, const char *spool_path, uint64_t size,
                     struct store_writer **out, struct err *err);
    enum rc (*advance)(struct store_writer *writer, uint64_t filled, struct err *err);
    enum rc (*commit)(struct store_writer *writer, uint64_t size, struct err *err);
    void (*writer_free)(struct store_writer *writer);
    enum rc (*open)(struct store *store, const char *key, uint64_t size, enum store_read how, struct source **out,
                    struct err *err);
    /* Reads without a buffer. Only a driver that the cache may wrap has it. */
    enum rc (*stream)(struct store *store, const struct store_range *range, store_sink_fn *sink, void *context,
                      struct err *err);
    enum rc (*put)(struct store *store, const char *key, const void *bytes, size_t length, bool exclusive,
                   struct err *err);
    enum rc (*get)(struct store *store, const char *key, size_t max_bytes, struct buf *out, struct err *err);
    enum rc (*remove)(struct store *store, const char *key, struct err *err);
    /* Discards what writers of the key staged and never committed. */
    enum rc (*discard_staged)(struct store *store, const char *key, struct err *err);
    enum rc (*list)(struct store *store, const char *prefix, store_visit_fn *visit, void *context, struct err *err);
    uint64_t (*shed_cache)(struct store *store, uint64_t wanted_bytes); /* NULL: keeps no copies */
    void (*free)(struct store *store);
};

/* Each is the first member of a driver's own struct. */
struct store {
    const struct store_ops *ops;
    const char *address;
};

struct store_writer {
    struct store *store;
};

/* The answers that every driver gives alike. */
enum rc store_err_absent(const struct store *store, const char *key, struct err *err);
enum rc store_err_exists(const struct store *store, const char *key, struct err *err);
enum rc store_err_size(const char *key, uint64_t found, uint64_t expected, struct err *err);

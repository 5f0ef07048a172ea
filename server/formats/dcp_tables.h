/* Turns the pickle of a DCP's metadata into arrays while it streams past: one `struct chunk` for each chunk, and each
 * distinct name, path, corner and shape once. Only for dcp.c.
 *
 * Order: set `reading`, read the pickle with the two hooks and the tables as their context, then dcp_tables_finish. */
#pragma once

#include "server/formats/intern.h"
#include "server/formats/pickle.h"

struct dcp_tensor {
    const char *dtype_name;
    const uint64_t *shape;
    struct chunk *chunks; /* those with elements that lie inside it; one that no shard holds has no path */
    uint32_t chunk_count;
    uint8_t rank;
    bool named;
    size_t own_name_at; /* the caller's */
};

struct dcp_tables {
    struct reading *reading;
    struct intern_table names;  /* `pointer` is the tensor of that name, if there is one */
    struct intern_table shards; /* `number` is where its last item ends */
    struct intern_table plain;  /* the names of `items` */
    struct intern_table counts; /* corners and shapes */
    struct plain_item *items;   /* last first; only if the reading wants its leftovers */
    bool has_tensors;
    bool over_budget;
};

enum fold dcp_tables_fold(void *context, const struct value *object, struct folded *out);
enum fold dcp_tables_take(void *context, const struct value *values, size_t count);
/* Takes what the hooks had to leave in those two dicts. False past the budget. */
bool dcp_tables_finish(struct dcp_tables *tables, const struct value *state_dict, const struct value *storage_data);

/* NULL if no tensor has that name. */
struct dcp_tensor *dcp_tables_find(const struct dcp_tables *tables, const struct value *name);

/* What a torch file or a DCP holds besides its weights and its spare state (spare_state.h): other tensors, and plain
 * values. Nothing else may be lost, so whatever JSON cannot hold is an obstacle.
 *
 * Order: set a reading's `leftovers`, and run its reader. For a DCP, then read each of `items` with
 * leftovers_read_item, and end with leftovers_close_items. */
#pragma once

#include "common/buf.h"
#include "common/text.h"
#include "server/formats/torch.h"

/* A value of a DCP that is not a tensor: a torch archive in a shard. */
struct plain_item {
    struct plain_item *next;
    const char *name;
    const char *path; /* relative to the metadata */
    uint64_t offset;
    uint64_t length;
};

struct leftovers {
    /* Set by the caller. */
    struct arena *arena;
    bool has_weights; /* the file's weights, as weight_keys.h finds them, are stored elsewhere */

    bool is_complete;
    const char *obstacle;    /* "holds …"; NULL if nothing would be lost */
    const char *weights_key; /* NULL without `has_weights` */
    struct strings tensors;  /* the names of the others */
    size_t optimizer_tensors;
    struct buf values; /* JSON; the caller frees it */
    struct plain_item *items;
    const struct plain_item *item; /* the one that is being read */
};

/* For the readers, once they have listed the tensors. */
void leftovers_take_tree(struct torch_file *file, const struct value *root);
/* `entries` counts the names in the metadata, of tensors and of `items`. */
void leftovers_take_dcp(struct reading *reading, const struct plain_item *items, size_t entries);

MUST_CHECK enum rc leftovers_read_item(struct leftovers *leftovers, const struct plain_item *item, struct source *shard,
                                       struct err *err);
void leftovers_close_items(struct leftovers *leftovers);

/* For the files of this folder. The first keeps the first obstacle, and returns false. */
bool leftovers_block(struct leftovers *leftovers, const char *format, ...) PRINTF_LIKE(2, 3);
void leftovers_find_weights(struct leftovers *leftovers, const struct tensor *tensors);
/* Notes a tensor that stays. False if it is a weight. */
bool leftovers_keep_tensor(struct leftovers *leftovers, const struct tensor *tensor);

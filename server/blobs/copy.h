/* A new copy on its way to a blob row: what is learnt from its bytes as they pass, and the step that publishes it.
 *
 * Order:   new, update as often as needed, finish, inspect if wanted, publish; always free.
 * Memory:  each full page of checksums goes to the database at once, and waits here only while that is away. */
#pragma once

#include "server/blobs/lease.h"

struct copy;

/* `key` is leased, and is borrowed. */
struct copy *copy_new(struct blobs *blobs, const struct leased_key *key, bool inspect);
void copy_update(struct copy *copy, const void *bytes, size_t length);
/* Updates it with all of a source, which starts where the copy does. */
MUST_CHECK enum rc copy_read(struct copy *copy, struct source *bytes, struct err *err);
/* `out` has the digest and the size. */
void copy_finish(struct copy *copy, struct blob *out);
/* Stores all pages but the last and, if asked for, makes the report from the same bytes. `out->report` lives as long
 * as the copy. */
MUST_CHECK enum rc copy_inspect(struct copy *copy, struct source *bytes, struct blob *out, struct err *err);
/* In a transaction, once the bytes are durable. Gives the digest's row, which takes this copy if it is new or
 * damaged. */
MUST_CHECK enum rc copy_publish(struct copy *copy, struct sql *sql, struct blob *out, struct err *err);
/* Whether any transaction may have given the key to a blob. */
bool copy_offered(const struct copy *copy);
void copy_free(struct copy *copy);

/* Writers' leases, and the keys and holds that depend on them. A writer is a server or a command that stores bytes;
 * leases.h has the leases of eval workers. */
#pragma once

#include "common/text.h"
#include "server/db/blobs.h"

/* `*out_opened` is false if the database is not that registry's. */
MUST_CHECK enum rc db_writer_open(struct sql *sql, const char *registry_id, int64_t lease, const char *name,
                                  int64_t ttl_ms, bool *out_opened, struct err *err);
MUST_CHECK enum rc db_writer_renew(struct sql *sql, int64_t lease, int64_t ttl_ms, bool *out_alive, struct err *err);
MUST_CHECK enum rc db_writer_pause_removal(struct sql *sql, int64_t lease, struct err *err);
/* Each kills the keys of the leases that it ends. */
MUST_CHECK enum rc db_writer_end(struct sql *sql, int64_t lease, struct err *err);
MUST_CHECK enum rc db_writers_end_named(struct sql *sql, const char *name, struct err *err);
/* Spares the caller's own, and all for `grace_ms` after PostgreSQL starts, since nobody could renew while it was away.
 */
MUST_CHECK enum rc db_writers_end_expired(struct sql *sql, int64_t spared, int64_t grace_ms, struct err *err);

/* `*out_alive` is false, and nothing is reserved, if the lease has ended. */
MUST_CHECK enum rc db_keys_reserve(struct sql *sql, int64_t lease, const struct strings *keys, bool *out_alive,
                                   struct err *err);
MUST_CHECK enum rc db_key_add_sums(struct sql *sql, const char *key, const struct sums_page *page, struct err *err);
/* Takes a leased key out of GC's reach, and adds its last page of checksums. `*out_taken` is false for a dead key. */
MUST_CHECK enum rc db_key_publish(struct sql *sql, const char *key, const struct sums_page *page, bool *out_taken,
                                  struct err *err);
/* Waits for a transaction that is publishing the key. `*out_killed` is false if the key is not loose. */
MUST_CHECK enum rc db_key_kill(struct sql *sql, const char *key, bool *out_killed, struct err *err);
/* Drops all record of keys that no blob has. */
MUST_CHECK enum rc db_keys_forget(struct sql *sql, const struct strings *keys, struct err *err);
/* As db_keys_forget, but those that are also in `watched` are left for GC to remove once more. */
MUST_CHECK enum rc db_keys_retire(struct sql *sql, const struct strings *keys, const struct strings *watched,
                                  struct err *err);
MUST_CHECK enum rc db_keys_unwatch(struct sql *sql, const struct strings *keys, struct err *err);

MUST_CHECK enum rc db_hold_end(struct sql *sql, int64_t hold, struct err *err);

/* The embedded database: a private PostgreSQL cluster in DATA/postgres, reached through a socket in that folder.
 *
 * Whichever ckptd process holds the lock on DATA/postgres.lock runs the cluster as its child, and restarts it if it
 * dies. Other processes on the same folder use that child, and one of them takes over when its owner leaves.
 * Crash: the child shuts down cleanly when its owner is killed. A new cluster is made under another name and renamed.
 */
#pragma once

#include "common/err.h"

struct cluster;

struct cluster_options {
    const char *data_dir;
    const char *programs_dir; /* holds postgres and initdb; NULL: search */
    const char *account;      /* whom a new cluster belongs to when we are root; NULL: postgres, or else nobody */
    uint64_t min_free_bytes;  /* sizes the WAL; see headroom.h */
    bool may_create;
};

/* Returns once the cluster accepts connections. */
MUST_CHECK enum rc cluster_open(const struct cluster_options *options, struct cluster **out, struct err *err);
/* A libpq address, good for this process and its children while the cluster is open. */
const char *cluster_url(const struct cluster *cluster);
const char *cluster_folder(const struct cluster *cluster);
/* Stops the child, if it is ours. NULL is fine. */
void cluster_close(struct cluster *cluster);

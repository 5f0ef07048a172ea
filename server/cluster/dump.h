/* The database to a file and back, through PostgreSQL's own pg_dump and pg_restore.
 * `programs_dir` holds them; NULL looks for those that are nearest to the server's version. */
#pragma once

#include "server/db/db.h"

/* Call inside db_snapshot: the dump is of that very snapshot. The file is synced. */
MUST_CHECK enum rc cluster_dump(struct sql *sql, const char *programs_dir, const char *path, struct err *err);
/* In one transaction. It replaces any tables of the same names, and all become the connecting user's. */
MUST_CHECK enum rc cluster_undump(struct sql *sql, const char *programs_dir, const char *path, struct err *err);

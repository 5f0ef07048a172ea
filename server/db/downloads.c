#include "server/db/downloads.h"

#include "server/db/query.h"
#include "server/db/standing.h"

enum rc db_download_begin(struct sql *sql, int64_t id, int64_t checkpoint_pk, int64_t lease, struct err *err)
{
    return sql_run(sql, "INSERT INTO running_downloads VALUES ($1, $2, $3)", ARGS(id, checkpoint_pk, lease), err);
}

enum rc db_download_end(struct sql *sql, int64_t id, struct err *err)
{
    return sql_run(sql, "DELETE FROM running_downloads WHERE id = $1", ARGS(id), err);
}

enum rc db_downloads_forget_dead(struct sql *sql, struct err *err)
{
    return sql_run(sql, "DELETE FROM running_downloads d WHERE NOT " DOWNLOAD_IS_LIVE, NO_ARGS, err);
}

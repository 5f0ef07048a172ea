/* When something may leave the trash, as SQL on `checkpoints c`. Expiry, a purge and making way for a save all go by
 * these. Only for the query files in this folder. */
#pragma once

#include "server/db/standing.h"

#define AGO(ttl) "clock_timestamp() - " ttl "::int8 * interval '1 millisecond'"
#define TIME_OF(unix_us) "(timestamptz 'epoch' + " unix_us "::int8 * interval '1 microsecond')"

#define CHECKPOINT_IS_AWAITED "c.id = " AWAITED_RESUME_ID("c.run_id")

/* Why it is still in use, as the API's word for that; else NULL. Retention and replacement never put a checkpoint in
 * use out of reach: only a person's delete does. */
#define TRASH_IN_USE                                                                                                   \
    "(CASE WHEN c.trash_cause = 'deleted' THEN NULL"                                                                   \
    " WHEN EXISTS (SELECT FROM leases l JOIN checkpoints held ON held.pk = l.checkpoint_pk"                            \
    "  WHERE held.attempt_id = c.attempt_id AND held.step = c.step AND l.expires_at > now()) THEN 'leased'"            \
    " WHEN " CHECKPOINT_IS_AWAITED " THEN 'resume' WHEN " CHECKPOINT_IS_AN_INIT " THEN 'init'"                         \
    " WHEN " CHECKPOINT_IS_BEING_READ " THEN 'downloading' END)"
#define TRASH_IS_UNUSED "c.state = 'trashed' AND " TRASH_IN_USE " IS NULL"
/* It may go before its time, when a disk or a quota is short. */
#define TRASH_GIVES_WAY "c.trash_cause = 'retention' AND coalesce(c.read_at < now() - interval '1 hour', true)"
/* The checkpoints of a run in the trash leave it only with the run. */
#define RUN_IS_LIVE "(SELECT trashed_at IS NULL FROM runs WHERE id = c.run_id)"

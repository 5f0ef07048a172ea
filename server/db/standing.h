/* The rules of server/model/standing.h as SQL on `checkpoints c`, and the conditions on attempts and downloads that say
 * whether a checkpoint is in use. Only for the query files in this folder. */
#pragma once

#include "server/model/standing.h"

#define AND_IN_SQL(in_c, in_sql) " AND (" in_sql ")"
#define SQL_HOLDS(RULE) "(true" RULE(AND_IN_SQL) ")"
#define SQL_CURRENT SQL_HOLDS(IS_CURRENT)
#define SQL_HEALTHY SQL_HOLDS(IS_HEALTHY)
#define SQL_FOR_LATEST SQL_HOLDS(CONTENDS_FOR_LATEST)
#define SQL_FOR_BEST SQL_HOLDS(CONTENDS_FOR_BEST)
#define SQL_FOR_CLAIMS SQL_HOLDS(CONTENDS_FOR_CLAIMS)

/* As run_effective_settings has it. It is looked up only for the few checkpoints that hold NaN. */
#define RUN_ALLOWS_NAN                                                                                                 \
    "(SELECT coalesce(allow_nan, (SELECT allow_nan FROM projects WHERE id = c.project_id), false)"                     \
    " FROM runs WHERE id = c.run_id)"
/* Damaged blobs are rare, so this starts from them and is free while there are none. */
#define CHECKPOINT_IS_DAMAGED                                                                                          \
    "(CASE WHEN EXISTS (SELECT FROM blobs WHERE damaged_at IS NOT NULL) THEN (SELECT true FROM files f"                \
    " WHERE f.checkpoint_pk = c.pk AND f.blob_id = ANY (ARRAY(SELECT id FROM blobs WHERE damaged_at IS NOT NULL))"     \
    " LIMIT 1) IS NOT NULL ELSE false END)"

/* It is a visitor's, and the run has a current checkpoint that is not. */
#define CHECKPOINT_IS_PASSED_OVER                                                                                      \
    "(CASE WHEN c.visitor THEN EXISTS (SELECT FROM checkpoints o WHERE o.run_id = c.run_id AND o.state = 'complete'"   \
    " AND o.placed AND o.kind <> 'extra' AND NOT o.abandoned AND NOT o.visitor OFFSET 0) ELSE false END)"

/* As checkpoint_bad_loss has it. */
#define NOT_FINITE "('NaN', 'Infinity', '-Infinity')"
#define IS_BAD_LOSS(name, value)                                                                                       \
    value " IN " NOT_FINITE " AND " name " ~* '" LOSS_NAMES "' AND " name " !~* '" NOT_LOSS_NAMES "'"
#define LOSS_IS_NOT_FINITE                                                                                             \
    "EXISTS (SELECT FROM checkpoint_metrics m WHERE m.checkpoint_pk = c.pk AND " IS_BAD_LOSS("m.name",                 \
                                                                                             "m.value") " OFFSET 0)"

#define IS_FINITE "m.value > '-Infinity' AND m.value < 'Infinity'"
/* OFFSET 0 keeps the planner walking the metric's index, whatever it believes about the sizes of the tables. */
#define SCORED_CHECKPOINTS                                                                                             \
    "checkpoint_metrics m, LATERAL (SELECT * FROM checkpoints WHERE pk = m.checkpoint_pk OFFSET 0) c"                  \
    " WHERE " IS_FINITE " AND " SQL_FOR_BEST

#define CHECKPOINT_ORDER_DESC "c.attempt_id DESC, c.step DESC"
/* A run's contenders for `latest` that meet `condition`, the first choice first. It starts at FROM. */
#define LATEST_CONTENDERS(run_id, condition)                                                                           \
    " FROM checkpoints c WHERE c.run_id = " run_id " AND " SQL_FOR_LATEST " AND " condition                            \
    " ORDER BY " CHECKPOINT_ORDER_DESC
/* The newest version of a versioned run, whatever its health. It starts at FROM. */
#define NEWEST_VERSION(run_id, condition)                                                                              \
    " FROM checkpoints c WHERE c.run_id = " run_id " AND " SQL_CURRENT " AND " condition " ORDER BY c.step DESC "      \
    "LIMIT 1"

/* Of the row `attempts a`, as struct attempt has them. */
#define ATTEMPT_LEADS "(a.saved AND NOT a.aside)"
#define ATTEMPT_IS_SIDE "(NOT a.declared AND NOT " ATTEMPT_LEADS " AND (a.saved OR a.beside_id IS NOT NULL))"
/* It was opened with no `from`, and has saved nothing that counts: it may turn out to be a look. */
#define ATTEMPT_IS_UNPROVEN "(a.declared AND a.resume_ref IS NULL AND NOT " ATTEMPT_LEADS ")"
/* The id of the checkpoint that a run's newest attempt is about to load, if it has not saved yet; else NULL. */
#define AWAITED_RESUME_ID(run_id)                                                                                      \
    "(SELECT CASE WHEN NOT " ATTEMPT_LEADS " THEN resume_id END FROM attempts a WHERE a.run_id = " run_id              \
    " AND (" ATTEMPT_LEADS " OR a.declared AND NOT a.gave_back) ORDER BY a.id DESC LIMIT 1)"
/* An attempt of another run starts from it, and has neither saved nor been replaced. */
#define CHECKPOINT_IS_AN_INIT                                                                                          \
    "EXISTS (SELECT FROM attempts i WHERE i.init_id = c.id AND i.ended IS DISTINCT FROM 'finished'"                    \
    " AND (SELECT trashed_at IS NULL FROM runs WHERE id = i.run_id) AND NOT EXISTS (SELECT FROM attempts a"            \
    " WHERE a.run_id = i.run_id AND a.id >= i.id AND (" ATTEMPT_LEADS " OR a.id > i.id AND a.init_id IS NOT NULL))"    \
    " OFFSET 0)"

/* Of the row `running_downloads d`. The limit in time is for one whose end could not be recorded. */
#define DOWNLOAD_IS_LIVE                                                                                               \
    "(d.began_at > now() - interval '3 days'"                                                                          \
    " AND EXISTS (SELECT FROM writer_leases w WHERE w.id = d.lease_id AND w.expires_at > now()))"
#define CHECKPOINT_IS_BEING_READ                                                                                       \
    "EXISTS (SELECT FROM running_downloads d WHERE d.checkpoint_pk = c.pk AND " DOWNLOAD_IS_LIVE ")"

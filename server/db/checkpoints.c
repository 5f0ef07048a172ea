#include "server/db/checkpoints.h"

#include <math.h>

#include "server/db/query.h"
#include "server/db/standing.h"

/* The slim checkpoint that was made of that id, as appends have left it. */
#define SLIM_HEIR(id)                                                                                                  \
    "FROM checkpoints heir WHERE slimmed_from = " id " ORDER BY heir.state = 'complete' DESC, heir.pk DESC LIMIT 1"

/* Subqueries rather than joins, so that each query is planned around its checkpoints alone. */
#define SELECT_CHECKPOINTS                                                                                             \
    "SELECT c.pk, c.id, c.project_id, c.run_id, c.attempt_id, (SELECT name FROM projects WHERE id = c.project_id),"    \
    " (SELECT name FROM runs WHERE id = c.run_id), (SELECT name FROM attempts WHERE id = c.attempt_id), c.step,"       \
    " c.state, c.kind = 'crash', c.kind = 'extra', c.visitor, " CHECKPOINT_IS_PASSED_OVER ","                          \
    " c.placed, c.abandoned, c.restored, c.nan, " CHECKPOINT_IS_DAMAGED ", c.size,"                                    \
    " c.file_count, c.expected_files, c.world_size, c.replaces, coalesce(c.root_pk, c.pk),"                            \
    " ARRAY(SELECT name FROM tags WHERE checkpoint_pk = c.pk ORDER BY name), c.sent_tags,"                             \
    " ARRAY(SELECT name FROM checkpoint_metrics WHERE checkpoint_pk = c.pk ORDER BY name),"                            \
    " ARRAY(SELECT value FROM checkpoint_metrics WHERE checkpoint_pk = c.pk ORDER BY name), c.meta, c.found,"          \
    " c.doubts, c.doubt_level::int8, c.slimming IS NOT NULL, c.slimmed_from,"                                          \
    " CASE WHEN c.state = 'trashed' AND NOT c.placed THEN (SELECT id " SLIM_HEIR(                                      \
        "c.id") ") END,"                                                                                               \
                " c.source, c.saved_by, c.created_at, c.read_at > now() - interval '1 minute', c.trashed_at, "         \
                "c.trash_cause "                                                                                       \
                "FROM "

static enum checkpoint_state state_from_name(const char *name)
{
    if (text_equal(name, "draft"))
        return STATE_DRAFT;
    return text_equal(name, "complete") ? STATE_COMPLETE : STATE_TRASHED;
}

static void read_checkpoint(struct rows *rows, struct checkpoint *out)
{
    out->pk = row_int(rows);
    out->id = row_text(rows);
    out->project_id = row_int(rows);
    out->run_id = row_int(rows);
    out->attempt_id = row_int(rows);
    out->project = row_text(rows);
    out->run = row_text(rows);
    out->attempt = row_text(rows);
    out->step = row_int(rows);
    out->state = state_from_name(row_text(rows));
    out->crash = row_bool(rows);
    out->extra = row_bool(rows);
    out->visitor = row_bool(rows);
    out->passed_over = row_bool(rows);
    out->placed = row_bool(rows);
    out->abandoned = row_bool(rows);
    out->restored = row_bool(rows);
    out->nan = row_bool(rows);
    out->damaged = row_bool(rows);
    out->size = (uint64_t)row_int(rows);
    out->file_count = row_int(rows);
    out->expected_files = row_int(rows);
    out->world_size = row_int(rows);
    out->replaces = row_bool(rows);
    out->root_pk = row_int(rows);
    out->tags = row_strings(rows);
    out->sent_tags = row_strings(rows);
    out->metrics.names = row_strings(rows).items;
    out->metrics.values = (double *)row_doubles(rows, &out->metrics.count);
    out->meta = row_json(rows);
    out->found = row_json(rows);
    out->doubts = row_json(rows);
    out->doubt_level = (enum doubt_level)row_int(rows);
    out->slim = row_bool(rows);
    out->slimmed_from = row_text(rows);
    out->slimmed_to = row_text(rows);
    out->source = row_json(rows);
    out->saved_by = row_text(rows);
    out->created_us = row_time_us(rows);
    out->read_lately = row_bool(rows);
    out->trashed_us = row_time_us(rows);
    out->trash_cause = row_text(rows);
}

static struct checkpoints read_checkpoints(struct rows *rows)
{
    struct checkpoints list = { ARENA_NEW(rows->arena, struct checkpoint, rows->count), rows->count };
    for (struct checkpoint *checkpoint = list.items; rows_next(rows); checkpoint++)
        read_checkpoint(rows, checkpoint);
    return list;
}

static enum rc query_many(struct sql *sql, const char *text, struct args args, struct checkpoints *out, struct err *err)
{
    struct rows rows;
    if (sql_query(sql, text, args, &rows, err))
        return err->code;
    *out = read_checkpoints(&rows);
    return RC_OK;
}

static enum rc query_one(struct sql *sql, const char *text, struct args args, struct checkpoint *out, struct err *err)
{
    struct checkpoints list = { 0 };
    if (query_many(sql, text, args, &list, err))
        return err->code;
    *out = list.count ? list.items[0] : (struct checkpoint){ 0 };
    return RC_OK;
}

enum rc db_checkpoint_by_pk(struct sql *sql, int64_t pk, struct checkpoint *out, struct err *err)
{
    return query_one(sql, SELECT_CHECKPOINTS "checkpoints c WHERE c.pk = $1", ARGS(pk), out, err);
}

enum rc db_checkpoints_by_pks(struct sql *sql, const int64_t *pks, size_t count, struct checkpoints *out,
                              struct err *err)
{
    return query_many(sql,
                      SELECT_CHECKPOINTS "unnest((SELECT $1::int8[])) w (pk), LATERAL (SELECT * FROM checkpoints"
                                         " WHERE pk = w.pk OFFSET 0) c ORDER BY c.attempt_id, c.step, c.pk",
                      ARGS(arg_ints(pks, count)), out, err);
}

enum rc db_checkpoint_by_id(struct sql *sql, int64_t project_id, const char *id, struct checkpoint *out,
                            struct err *err)
{
    return query_one(sql, SELECT_CHECKPOINTS "checkpoints c WHERE c.id = $1 AND c.project_id = $2",
                     ARGS(id, project_id), out, err);
}

enum rc db_checkpoint_slimmed_from(struct sql *sql, int64_t project_id, const char *id, struct checkpoint *out,
                                   struct err *err)
{
    return query_one(
        sql, SELECT_CHECKPOINTS "checkpoints c WHERE c.pk = (SELECT pk " SLIM_HEIR("$1") ") AND c.project_id = $2",
        ARGS(id, project_id), out, err);
}

enum rc db_checkpoint_by_tag(struct sql *sql, int64_t run_id, const char *tag, struct checkpoint *out, struct err *err)
{
    return query_one(sql,
                     SELECT_CHECKPOINTS
                     "checkpoints c WHERE c.pk = (SELECT checkpoint_pk FROM tags WHERE run_id = $1 AND name = $2)",
                     ARGS(run_id, tag), out, err);
}

enum rc db_checkpoint_awaited(struct sql *sql, int64_t run_id, struct checkpoint *out, struct err *err)
{
    return query_one(sql, SELECT_CHECKPOINTS "checkpoints c WHERE c.id = " AWAITED_RESUME_ID("$1"), ARGS(run_id), out,
                     err);
}

enum rc db_checkpoint_newest_version(struct sql *sql, int64_t run_id, struct checkpoint *out, struct err *err)
{
    return query_one(sql, SELECT_CHECKPOINTS "checkpoints c WHERE c.pk = (SELECT c.pk" NEWEST_VERSION("$1", "true") ")",
                     ARGS(run_id), out, err);
}

enum rc db_checkpoint_last_saved(struct sql *sql, int64_t run_id, struct checkpoint *out, struct err *err)
{
    return query_one(sql,
                     SELECT_CHECKPOINTS
                     "checkpoints c WHERE c.pk = (SELECT pk FROM checkpoints WHERE run_id = $1"
                     " AND state = 'complete' AND kind <> 'extra' AND placed"
                     " ORDER BY visitor, (SELECT coalesce(min(root.created_at), checkpoints.created_at)"
                     " FROM checkpoints root WHERE root.pk = checkpoints.root_pk) DESC LIMIT 1)",
                     ARGS(run_id), out, err);
}

enum rc db_checkpoints_at_step(struct sql *sql, int64_t run_id, int64_t attempt_id, int64_t step, bool extras,
                               struct checkpoints *out, struct err *err)
{
    return query_many(sql,
                      SELECT_CHECKPOINTS "checkpoints c WHERE c.run_id = $1 AND c.step = $3"
                                         " AND $2::int8 IN (0, c.attempt_id) AND (c.kind = 'extra') = $4"
                                         " ORDER BY c.visitor, c.attempt_id DESC, c.pk DESC",
                      ARGS(run_id, attempt_id, step, extras), out, err);
}

/* Each state is read in order from the index, and the pieces are merged. */
#define PAGE(states, compare, direction, limit)                                                                        \
    SELECT_CHECKPOINTS "(SELECT c.* FROM unnest(" states ") wanted(state), LATERAL (SELECT * FROM checkpoints"         \
                       " WHERE run_id = $1 AND state = wanted.state AND (attempt_id, step, pk) " compare               \
                       " ($2, $3, $4) ORDER BY attempt_id " direction ", step " direction ", pk " direction            \
                       " LIMIT " limit ") c ORDER BY attempt_id " direction ", step " direction ", pk " direction      \
                       " LIMIT " limit ") c ORDER BY c.attempt_id " direction ", c.step " direction                    \
                       ", c.pk " direction

enum rc db_checkpoints_page(struct sql *sql, int64_t run_id, const struct checkpoint_listing *listing,
                            struct checkpoints *out, struct err *err)
{
    static const char *const all_states[] = { "draft", "complete", "trashed" };
    struct arg states = listing->state ? arg_texts(&listing->state, 1) : arg_texts(all_states, COUNT_OF(all_states));
    int64_t after_attempt_id =
        listing->descending && !listing->after_attempt_id ? INT64_MAX : listing->after_attempt_id;
    return query_many(
        sql, listing->descending ? PAGE("$5::text[]", "<", "DESC", "$6") : PAGE("$5::text[]", ">", "ASC", "$6"),
        ARGS(run_id, after_attempt_id, listing->after_step, listing->after_pk, states, listing->limit), out, err);
}

/* Saves ask this. With the states and the limit as parameters, PostgreSQL would plan it at every call. */
enum rc db_checkpoint_before(struct sql *sql, const struct checkpoint *checkpoint, struct checkpoint *out,
                             struct err *err)
{
    return query_one(sql, PAGE("'{draft,complete,trashed}'::text[]", "<", "DESC", "1"),
                     ARGS(checkpoint->run_id, checkpoint->attempt_id, checkpoint->step, (int64_t)0), out, err);
}

/* `choose` selects the pks, in order. */
#define CHOSEN(choose)                                                                                                 \
    SELECT_CHECKPOINTS "unnest(ARRAY(" choose ")) WITH ORDINALITY chosen(pk, place),"                                  \
                       " LATERAL (SELECT * FROM checkpoints WHERE pk = chosen.pk OFFSET 0) c ORDER BY chosen.place"
#define BEST(direction, condition, limit)                                                                              \
    CHOSEN("SELECT c.pk FROM " SCORED_CHECKPOINTS " AND m.run_id = $1 AND m.name = $2 AND " condition                  \
           " ORDER BY m.value " direction ", m.at_attempt_id DESC, m.at_step DESC LIMIT " limit)
#define LATEST(condition, limit)                                                                                       \
    CHOSEN("SELECT c.pk" LATEST_CONTENDERS("$1", "$2::text IS NULL AND " condition) " LIMIT " limit)
#define CHOOSE(choice, condition, limit)                                                                               \
    (!(choice)->metric   ? LATEST(condition, limit)                                                                    \
     : (choice)->highest ? BEST("DESC", condition, limit)                                                              \
                         : BEST("ASC", condition, limit))

enum rc db_checkpoints_choose(struct sql *sql, const struct checkpoint_choice *choice, struct checkpoints *out,
                              struct err *err)
{
    /* With its limit as a parameter, PostgreSQL plans the statement at every call, at several times its own cost. */
    if (choice->limit == 1 && !choice->healthy_only)
        return query_many(sql, CHOOSE(choice, "true", "1"), ARGS(choice->run_id, choice->metric), out, err);
    return query_many(sql, CHOOSE(choice, "(NOT $3 OR " SQL_HEALTHY ")", "$4"),
                      ARGS(choice->run_id, choice->metric, choice->healthy_only, choice->limit), out, err);
}

enum rc db_checkpoints_within(struct sql *sql, int64_t run_id, struct reaches reaches, int64_t limit,
                              struct checkpoints *out, struct err *err)
{
    /* clang-format off */
    return query_many(sql, CHOSEN(
        "SELECT c.pk FROM unnest($2::int8[], $3::int8[]) r (attempt_id, step) JOIN checkpoints c ON c.run_id = $1"
        " AND c.attempt_id = r.attempt_id AND c.step <= r.step AND c.state = 'complete' AND c.placed"
        " AND c.kind <> 'extra' AND c.slimming IS NULL ORDER BY c.visitor, " CHECKPOINT_ORDER_DESC " LIMIT $4"),
        ARGS(run_id, arg_ints(reaches.attempt_ids, reaches.count), arg_ints(reaches.last_steps, reaches.count), limit),
        out, err);
    /* clang-format on */
}

#define RANK(compare, direction)                                                                                       \
    CHOSEN("SELECT c.pk FROM " SCORED_CHECKPOINTS " AND m.project_id = $1 AND m.name = $2 AND m.value " compare        \
           "= $3 AND (m.value <> $3 OR m.checkpoint_pk < $4) AND " SQL_HEALTHY                                         \
           " AND (SELECT trashed_at IS NULL FROM runs WHERE id = c.run_id)"                                            \
           " ORDER BY m.value " direction ", m.checkpoint_pk DESC LIMIT $5")

enum rc db_checkpoints_rank(struct sql *sql, int64_t project_id, const struct best_rule *rule, double after_value,
                            int64_t after_pk, int64_t limit, struct checkpoints *out, struct err *err)
{
    if (!after_pk)
        after_value = rule->highest ? INFINITY : -INFINITY;
    return query_many(sql, rule->highest ? RANK("<", "DESC") : RANK(">", "ASC"),
                      ARGS(project_id, rule->metric, after_value, after_pk, limit), out, err);
}

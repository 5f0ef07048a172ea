/* The registry refuses by itself, with no router in front. It has no database here, so a lookup that came before the
 * check would crash. */
#include "server/registry/activity.h"
#include "server/registry/attention.h"
#include "server/registry/branches.h"
#include "server/registry/claims.h"
#include "server/registry/commit.h"
#include "server/registry/curve_logs.h"
#include "server/registry/curves.h"
#include "server/registry/diff.h"
#include "server/registry/directions.h"
#include "server/registry/locator.h"
#include "server/registry/make_way.h"
#include "server/registry/opening.h"
#include "server/registry/project_removal.h"
#include "server/registry/projects.h"
#include "server/registry/prune.h"
#include "server/registry/purge.h"
#include "server/registry/push_tickets.h"
#include "server/registry/pushes.h"
#include "server/registry/ranking.h"
#include "server/registry/releases.h"
#include "server/registry/run_changes.h"
#include "server/registry/runs.h"
#include "server/registry/save_stored.h"
#include "server/registry/scores.h"
#include "server/registry/slim_swap.h"
#include "server/registry/slimming.h"
#include "server/registry/tag_history.h"
#include "server/registry/tags.h"
#include "server/registry/trash.h"
#include "server/registry/trash_listing.h"
#include "server/registry/upload.h"
#include "server/registry/upload_tar.h"
#include "server/registry/usage.h"
#include "tests/c/check.h"

#define OUT(type) (&(type){ 0 })
#define refuses(result) assert_int_equal(result, code)

static const struct run_name name = { "theirs", "run" };
static const struct ref step = { .kind = REF_STEP, .text = "1", .step = 1 };

static void try_reads(struct call *call, enum rc code, struct err *err)
{
    const struct run_listing listing = { .project = name.project, .limit = 1 };
    const struct trash_selection trash = { .project = name.project };
    refuses(project_get(call, name.project, SCOPE_READ, OUT(struct project), err));
    refuses(project_events(call, name.project, OUT(struct event_listing), OUT(struct event *), OUT(size_t), err));
    refuses(run_get(call, name, SCOPE_READ, OUT(struct run), err));
    refuses(runs_list(call, &listing, OUT(struct run_summary *), OUT(size_t), err));
    refuses(runs_rank(call, &listing, "loss", 0, OUT(struct ranks), err));
    refuses(directions_list(call, &listing, (struct strings){ 0 }, NULL, OUT(struct directions), err));
    refuses(usage_measure(call, name, (struct usage_page){ 0 }, OUT(struct usage), err));
    refuses(usage_measure(call, (struct run_name){ .project = name.project }, (struct usage_page){ 0 },
                          OUT(struct usage), err));
    refuses(ref_resolve(call, name, &step, OUT(struct resolved), err));
    refuses(run_present_name(call, name.project, &(const char *){ name.run }, err));
    refuses(locator_resolve(call, "theirs/run@1", "from", OUT(struct resolved), err));
    refuses(tag_history(call, name, "t", 0, 1, OUT(struct tag_history), err));
    refuses(diff_resolve(call, &(struct locator){ name, step }, "mine/run@1", OUT(struct diff_sides), err));
    refuses(
        diff_resolve(call, &(struct locator){ { "mine", "run" }, step }, "theirs/run@1", OUT(struct diff_sides), err));
    refuses(activity_status(call, name, OUT(struct run_status), err));
    refuses(attention_list(call, name, OUT(struct attention), err));
    refuses(prune_preview(call, name, NULL, OUT(struct verdicts), err));
    refuses(claims_list(call, name, 0, NULL, 1, OUT(struct lease *), OUT(size_t), err));
    refuses(trash_list(call, trash, OUT(struct trash_page), OUT(struct trash_items), err));
    refuses(trash_total(call, trash, OUT(struct trash_totals), err));
    refuses(trash_quota_bytes(call, name.project, OUT(uint64_t), OUT(uint64_t), err));
    refuses(upload_status(call, name.project, OUT(struct digest), OUT(struct blob), OUT(uint64_t), err));
}

static void try_evals(struct call *call, enum rc code, struct err *err)
{
    const struct metrics scores = { (const char *[]){ "loss" }, (double[]){ 1 }, 1 };
    refuses(claim_take(call, &(struct claim){ .where = name }, OUT(struct claimed), err));
    refuses(claim_take(call, &(struct claim){ .where.project = name.project }, OUT(struct claimed), err));
    refuses(claim_release(call, name, &step, "loss", NULL, err));
    refuses(scores_post(call, name, &step, &scores, OUT(struct checkpoint), err));
}

static void try_writes(struct call *call, enum rc code, struct err *err)
{
    const struct save_request save = { .name = name, .ref = step };
    const struct commit_request commit = { .name = name, .attempt = "a", .rank = -1 };
    const char *id = "0123456789012345678901234567890123456789";
    refuses(project_patch(call, name.project, NULL, err));
    refuses(run_patch(call, name, NULL, true, err));
    refuses(attempt_open(call, &(struct opening){ .name = name, .attempt = "a" }, OUT(struct opened), err));
    refuses(run_rename(call, name, "new", err));
    refuses(
        release_make(call, &(struct release_request){ .name = name, .from = "mine/run@1" }, OUT(struct saved), err));
    refuses(activity_heartbeat(call, name, "a", NULL, OUT(struct heartbeat), err));
    refuses(curves_log(call, name, NULL, NULL, OUT(struct logged), err));
    refuses(upload_begin_file(call, &save, "f", OUT(struct incoming), OUT(struct upload *), err));
    refuses(upload_begin_blob(call, name.project, true, OUT(struct incoming), OUT(struct upload *), err));
    refuses(upload_begin_inspection(call, name.project, OUT(struct incoming), OUT(struct upload *), err));
    refuses(tar_upload_begin(call, &save, NULL, 0, OUT(struct tar_upload *), err));
    refuses(save_listed(call, &save, OUT(struct files), OUT(struct saved), err));
    refuses(save_promoted(call, &save, id, OUT(struct saved), err));
    refuses(commit_draft(call, &commit, OUT(struct saved), err));
    refuses(tag_put(call, name, "t", &step, (struct tag_condition){ 0 }, OUT(struct checkpoint), err));
    refuses(attention_dismiss(call, name, "lost:1", OUT(struct strings), err));
    refuses(prune_now(call, name, OUT(struct verdicts), err));
    refuses(checkpoint_delete(call, name, &step, (struct consent){ 0 }, OUT(struct checkpoint), err));
    refuses(checkpoint_restore(call, name, &step, OUT(struct checkpoint), err));
    refuses(checkpoint_slim(call, name, &step, true, OUT(struct slim_outcome), err));
    refuses(checkpoint_unslim(call, name, &step, OUT(struct checkpoint), err));
    refuses(draft_delete(call, name, &step, err));
    refuses(run_delete(call, name, (struct consent){ 0 }, OUT(int64_t), err));
    refuses(run_restore(call, name, OUT(int64_t), err));
    refuses(trash_make_way(call, name.project, 1, OUT(struct way_made), err));
}

static void try_pushes(struct call *call, enum rc code, struct err *err)
{
    const struct push_target target = { name, "main" };
    refuses(repo_create(call, name, OUT(bool), err));
    refuses(push_announce(call, target, OUT(struct files), 0, err));
    refuses(push_commit(call, target, OUT(struct hub_commit), OUT(const char *), err));
    refuses(ticket_issue(call, name, OUT(const char *), err));
    refuses(upload_begin_pushed(call, name.project, OUT(struct incoming), OUT(struct upload *), err));
    refuses(branch_create(call, name, "dev", "main", err));
    refuses(branch_delete(call, name, "dev", err));
}

static void try_admin(struct call *call, enum rc code, struct err *err)
{
    refuses(trash_purge(call, &(struct purge_request){ .where = name }, OUT(struct purged), err));
    refuses(trash_purge(call, OUT(struct purge_request), OUT(struct purged), err));
    refuses(project_delete(call, name.project, (struct project_removal){ 0 }, OUT(int64_t), err));
    refuses(project_delete(call, name.project, (struct project_removal){ .release_name = true }, OUT(int64_t), err));
    refuses(project_restore(call, name.project, err));
}

/* Tries everything that needs `role` or more. */
static void assert_refused_from(enum scope role, struct caller caller, enum rc code)
{
    AUTO_ARENA struct arena *arena = arena_new();
    AUTO_ERR struct err err = { 0 };
    struct registry registry = { .max_files = 1, .max_path_bytes = 100 };
    struct call call = registry_call(&registry, arena, &caller);
    if (role <= SCOPE_READ)
        try_reads(&call, code, &err);
    if (role <= SCOPE_EVAL)
        try_evals(&call, code, &err);
    if (role <= SCOPE_WRITE) {
        try_writes(&call, code, &err);
        try_pushes(&call, code, &err);
    }
    try_admin(&call, code, &err);
}

TEST(an_admin_of_other_projects_reaches_nothing)
{
    const struct caller admin = { .role = SCOPE_ADMIN, .projects = { (const char *[]){ "mine", "theirs-*" }, 2 } };
    assert_refused_from(SCOPE_READ, admin, RC_FORBIDDEN);
}

TEST(a_role_reaches_nothing_above_it)
{
    assert_refused_from(SCOPE_READ, (struct caller){ .role = SCOPE_PUBLIC, .anonymous = true }, RC_UNAUTHORIZED);
    assert_refused_from(SCOPE_EVAL, (struct caller){ .role = SCOPE_READ, .all_projects = true }, RC_FORBIDDEN);
    assert_refused_from(SCOPE_WRITE, (struct caller){ .role = SCOPE_EVAL, .all_projects = true }, RC_FORBIDDEN);
    assert_refused_from(SCOPE_ADMIN, (struct caller){ .role = SCOPE_WRITE, .all_projects = true }, RC_FORBIDDEN);
}

TEST(a_request_that_names_two_projects_is_checked_for_both)
{
    AUTO_ARENA struct arena *arena = arena_new();
    AUTO_ERR struct err err = { 0 };
    const struct caller admin = { .role = SCOPE_ADMIN, .projects = { (const char *[]){ "mine" }, 1 } };
    struct call call = registry_call(OUT(struct registry), arena, &admin);
    const struct run_name mine = { "mine", "run" };
    const char *theirs = "theirs/run@0123456789012345678901234567890123456789";
    const enum rc code = RC_FORBIDDEN;
    refuses(release_make(&call, &(struct release_request){ .name = mine, .from = theirs }, OUT(struct saved), &err));
    refuses(attempt_open(&call, &(struct opening){ .name = mine, .attempt = "a", .init = theirs }, OUT(struct opened),
                         &err));
    refuses(run_patch(&call, mine, arena_json(arena, json_pack("{s:s}", "parent", theirs)), false, &err));
}

TEST(a_permit_names_a_role_and_a_project)
{
    AUTO_ARENA struct arena *arena = arena_new();
    AUTO_ERR struct err err = { 0 };
    const struct caller admin = { .role = SCOPE_ADMIN, .all_projects = true };
    const struct permit *permit = NULL;
    assert_int_equal(caller_permit(arena, &admin, SCOPE_PUBLIC, "p", &permit, &err), RC_INTERNAL);
    assert_int_equal(caller_permit(arena, &admin, SCOPE_READ, NULL, &permit, &err), RC_INTERNAL);
    assert_ok(caller_permit(arena, &admin, SCOPE_READ, "p", &permit, &err), err);
    assert_string_equal(permit_project(permit), "p");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_admin_of_other_projects_reaches_nothing),
        cmocka_unit_test(a_role_reaches_nothing_above_it),
        cmocka_unit_test(a_request_that_names_two_projects_is_checked_for_both),
        cmocka_unit_test(a_permit_names_a_role_and_a_project),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

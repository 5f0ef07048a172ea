#include "clients/cli/import/decide.h"

#include <string.h>

#include "common/names.h"

#define COPY_WITHIN_NS (INT64_C(600) * 1000 * 1000 * 1000)

/* How the files on disk compare with those of their step's checkpoint. */
struct overlap {
    bool trashed;
    bool nothing_new;
    bool nothing_lost;
    bool same_tensors;
    bool much_smaller;
};

static struct decision gone(void)
{
    return (struct decision){ .verdict = VERDICT_GONE, .note = "saved before, then pruned or deleted" };
}

static struct decision copy_of(struct arena *arena, const struct entry *entry)
{
    return (struct decision){ .verdict = VERDICT_COPY,
                              .note = entry->source ? arena_printf(arena, "of %s", entry->source) : NULL };
}

struct decision decide_same(struct arena *arena, struct candidate *candidate, const struct entry *entry)
{
    candidate->step = entry->step;
    candidate->epoch_shift = entry->epoch_shift;
    if (entry->unit != UNIT_NONE)
        candidate->unit = entry->unit;
    else if (candidate->unit == UNIT_NONE && candidate->number >= 0) /* it was saved without a record of its unit */
        candidate->unit = entry->step == candidate->number ? candidate->named_unit : UNIT_STEP;
    if (entry->source && !text_equal(entry->source, candidate->source))
        return copy_of(arena, entry);
    return entry->trashed ? gone() : (struct decision){ .verdict = VERDICT_PRESENT, .doubts = entry->doubts };
}

bool decide_is_reached_again(const struct ledger *ledger, const struct candidate *candidate, const struct entry *entry)
{
    const struct entry *tip = &ledger->tip;
    return tip->written_ns && candidate->first_written_ns > tip->written_ns && entry->step > tip->step &&
           !text_equal(entry->attempt, tip->attempt);
}

static struct overlap overlap_with(const struct deciding *deciding, const json_t *checkpoint)
{
    struct local_files *files = &deciding->candidate->files;
    struct overlap overlap = { 0 };
    const json_t *stored = json_object_get(checkpoint, "files");
    size_t shared = 0;
    bool tensors_differ = false;
    for (size_t i = 0; i < json_array_size(stored); i++) {
        const json_t *listed = json_array_get(stored, i);
        const struct local_file *file = files->count == 1 && json_array_size(stored) == 1
                                            ? files->items
                                            : local_find(files, member_text(listed, "path"));
        bool same = file && text_equal(DIGEST_HEX(&file->digest), member_text(listed, "sha256"));
        shared += same;
        if (file && !candidate_has_beside(deciding->candidate, file->path)) {
            overlap.same_tensors |= same;
            tensors_differ |= !same;
        }
    }
    overlap.same_tensors &= !tensors_differ;
    overlap.much_smaller = local_total_bytes(files) < (uint64_t)member_int(checkpoint, "size") / 10 * 9;
    overlap.nothing_new = shared == files->count;
    overlap.nothing_lost = shared == json_array_size(stored);
    return overlap;
}

/* A slim checkpoint is compared as the job saved it, unless the folder has only what is left of it. */
static enum rc compare_files(const struct deciding *deciding, const struct entry *entry, struct overlap *out,
                             struct err *err)
{
    const struct api *api = deciding->uploader->api;
    const struct target *target = deciding->uploader->target;
    struct arena *arena = deciding->arena;
    json_t *checkpoint = NULL;
    json_t *as_saved = NULL;
    if (api_get(api, arena, target_checkpoint_path(arena, target, entry->id, ""), &checkpoint, err)) {
        out->trashed = true;
        return rc_status(err->code) == 404 ? RC_OK : err->code;
    }
    if (ledger_follow(api, arena, target, checkpoint, "slimmed_to", &checkpoint, err) ||
        ledger_follow(api, arena, target, checkpoint, "slimmed_from", &as_saved, err))
        return err->code;
    *out = overlap_with(deciding, checkpoint);
    if (!out->nothing_new)
        *out = overlap_with(deciding, as_saved);
    out->trashed = text_equal(member_text(checkpoint, "state"), "trashed");
    return RC_OK;
}

static bool is_final_model(const struct candidate *candidate)
{
    return json_is_true(json_object_get(candidate->surveyed, "final"));
}

static bool written_after_tip(const struct deciding *deciding)
{
    const struct entry *tip = &deciding->ledger->tip;
    return tip->written_ns && deciding->candidate->first_written_ns > tip->written_ns;
}

/* Nothing shows that the job made this save anew, since a copy of the folder has new times too. */
static struct decision gone_or_written_again(const struct deciding *deciding)
{
    if (!written_after_tip(deciding))
        return gone();
    return (struct decision){ .verdict = VERDICT_GONE,
                              .note = "its step was pruned or deleted; if the job has started again, name a new "
                                      "attempt with --attempt",
                              .written_again = true };
}

/* A job that writes a lower step than it did before has been restarted from there. But a `best` may be filed late,
 * though never behind itself, and a file such as final.pt may hold any step. */
static bool job_went_back(const struct deciding *deciding)
{
    const struct candidate *candidate = deciding->candidate;
    const struct entry *tip = &deciding->ledger->tip;
    bool tracks_progress = candidate->step_is_named || candidate->alias || text_equal(candidate->source, tip->source);
    bool may_be_late = strcasestr(candidate->source, "best") && !text_equal(path_base(candidate->name), tip->source);
    return deciding->live && written_after_tip(deciding) && candidate->step < tip->step && tracks_progress &&
           !may_be_late && !is_final_model(candidate);
}

static bool job_went_on(const struct deciding *deciding)
{
    return written_after_tip(deciding) && deciding->candidate->step > deciding->ledger->tip.step;
}

/* A job that finds a name taken may add -v1 to it. That is a copy only if it was written along with the original. */
static bool is_later_version(const struct candidate *candidate, const struct entry *entry)
{
    const char *ending = entry->source ? strrchr(entry->source, '.') : NULL;
    size_t length = ending ? (size_t)(ending - entry->source) : 0;
    return ending && strncmp(candidate->source, entry->source, length) == 0 &&
           text_glob("-v[0-9]*", candidate->source + length) &&
           candidate->first_written_ns - entry->written_ns > COPY_WITHIN_NS;
}

/* The job has gone back, and has yet to overwrite this save, which would become `latest`. */
static bool is_of_an_earlier_attempt(const struct deciding *deciding)
{
    const struct ledger *ledger = deciding->ledger;
    const struct candidate *candidate = deciding->candidate;
    if (candidate->step <= ledger->tip.step || candidate->last_written_ns >= ledger->tip.written_ns)
        return false;
    for (const struct entry *entry = ledger->entries; entry < ledger->entries + ledger->count; entry++)
        if (entry->source && entry->step >= ledger->tip.step && entry->written_ns < ledger->tip.written_ns &&
            !text_equal(entry->attempt, ledger->tip.attempt))
            return true;
    return false;
}

static struct decision for_a_free_step(const struct deciding *deciding)
{
    if (job_went_back(deciding))
        return (struct decision){ .verdict = VERDICT_REWIND };
    if (ledger_ever_saved(deciding->ledger, deciding->candidate->step) && !(deciding->live && job_went_on(deciding)))
        return gone_or_written_again(deciding);
    if (is_of_an_earlier_attempt(deciding))
        return (struct decision){ .verdict = VERDICT_DIFFERS, .note = "it was written before the job went back" };
    return (struct decision){ .verdict = VERDICT_SAVE };
}

static struct decision for_a_taken_step(const struct deciding *deciding, struct entry entry,
                                        const struct overlap *overlap)
{
    struct candidate *candidate = deciding->candidate;
    const struct entry *tip = &deciding->ledger->tip;
    struct decision replace = { .verdict = VERDICT_REPLACE, .attempt = entry.attempt };
    bool same_source = text_equal(entry.source, candidate->source);
    entry.trashed = overlap->trashed;
    if (overlap->nothing_new) /* perhaps the job has begun to delete it */
        return decide_same(deciding->arena, candidate, &entry);
    if (entry.source && (overlap->nothing_lost || (deciding->live && same_source && overlap->same_tensors)))
        return entry.trashed ? gone() : replace;
    /* When it has finished, a job may write last.pt again without the optimizer. The run keeps the whole one. */
    if (same_source && candidate->alias && !candidate->is_folder && !candidate->step_is_named && overlap->much_smaller)
        return (struct decision){ .verdict = VERDICT_COPY, .note = "of the larger file that had this name" };
    if (job_went_back(deciding))
        return (struct decision){ .verdict = VERDICT_REWIND };
    if (job_went_on(deciding) && !text_equal(entry.attempt, tip->attempt))
        return (struct decision){ .verdict = VERDICT_SAVE };

    /* Two saves of one state rarely have equal bytes, so under another name, the same step is a copy. */
    bool is_original = candidate->step_is_named && !candidate->alias && !candidate->crash;
    if (is_original && candidate->named_unit != UNIT_STEP && entry.number >= 0 && entry.number != candidate->number)
        return (struct decision){ .verdict = VERDICT_DIFFERS,
                                  .note = arena_printf(deciding->arena, "it holds the same step as %s", entry.source) };
    /* But two names of one series, which may differ in a score, are two saves. */
    same_source |= is_later_version(candidate, &entry) ||
                   (is_original && entry.source && !text_glob("*-v[0-9]*.ckpt", entry.source) &&
                    names_are_of_a_series(candidate->source, entry.source));
    if (!same_source && !(is_original && (entry.crash || !entry.source)))
        return copy_of(deciding->arena, &entry);
    if (deciding->opens_attempt || (deciding->live && entry.source && candidate->step >= tip->step))
        return (struct decision){ .verdict = VERDICT_REWIND };
    if (entry.trashed)
        return gone_or_written_again(deciding);
    if (deciding->replace)
        return replace;
    return (struct decision){ .verdict = VERDICT_DIFFERS, .note = "the run has other files at this step" };
}

/* Sets a verdict only if it has no step. */
static enum rc find_step(const struct deciding *deciding, struct decision *out, struct err *err)
{
    struct candidate *candidate = deciding->candidate;
    struct local_file *probe = candidate->named_unit == UNIT_STEP ? NULL : candidate_file(candidate, "probe");
    json_t *inside = NULL;
    if (probe && upload_look_inside(deciding->uploader, deciding->arena, probe, !deciding->dry_run, &inside, err))
        return err->code;
    const char *reason = numbering_place(deciding->numbering, deciding->arena, deciding->ledger, candidate, inside);
    if (reason) {
        candidate->step = -1;
        *out = (struct decision){ .verdict = VERDICT_NO_STEP, .note = reason };
    }
    return RC_OK;
}

enum rc decide(const struct deciding *deciding, struct decision *out, struct err *err)
{
    struct candidate *candidate = deciding->candidate;
    const struct ledger *ledger = deciding->ledger;
    bool is_numbered = candidate->named_unit != UNIT_NONE;
    if (is_numbered && (find_step(deciding, out, err) || candidate->step < 0))
        return out->verdict == VERDICT_NO_STEP ? RC_OK : err->code;
    if (is_numbered && !ledger_at_step(ledger, candidate->step)) {
        *out = for_a_free_step(deciding);
        return RC_OK;
    }
    if (local_hash(&candidate->files, deciding->uploader->jobs, err))
        return err->code;
    const struct entry *entry = ledger_same(ledger, candidate, ledger_content(deciding->arena, &candidate->files));
    if (entry) {
        bool is_anew = deciding->live && decide_is_reached_again(ledger, candidate, entry);
        *out = decide_same(deciding->arena, candidate, entry);
        if (is_anew)
            *out = (struct decision){ .verdict = VERDICT_SAVE };
        return RC_OK;
    }
    if (!is_numbered && (find_step(deciding, out, err) || candidate->step < 0))
        return out->verdict == VERDICT_NO_STEP ? RC_OK : err->code;
    entry = ledger_at_step(ledger, candidate->step);
    struct overlap overlap = { 0 };
    if (entry && entry->id && compare_files(deciding, entry, &overlap, err))
        return err->code;
    *out = entry ? for_a_taken_step(deciding, *entry, &overlap) : for_a_free_step(deciding);
    return RC_OK;
}

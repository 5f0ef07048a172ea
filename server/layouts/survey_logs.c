/* Says how a run's logs line up with its saves.
 *
 * A point at a checkpoint's step becomes its score, and a wrong score is worse than none. So a log has an offset only
 * for those ways of numbering the saves that it is known to agree with. For any other, its curves get a prefix. */
#include <math.h>
#include <string.h>

#include "common/names.h"
#include "server/formats/words.h"
#include "server/layouts/finds.h"
#include "server/layouts/log_rows.h"

enum {
    MOST_SCORES = 64,
    MOST_LOGS = 10000,
};

#define STEP_COLUMNS "step global_step trainer/global_step train/global_step _step steps iteration iter"
#define EPOCH_COLUMNS "epoch epochs train/epoch"
#define ITERATION_COLUMN "training_iteration"
/* What Ray adds to every row. */
#define NO_SCORES                                                                                                      \
    "time timestamp pid trial_id time_this_iter_s time_total_s time_since_restore iterations_since_restore version"

bool file_is_events(const char *path)
{
    return pattern_match("*tfevents*", path, NULL) && !text_ends(path, ".profile-empty");
}

bool file_is_log(const char *name)
{
    if (file_is_events(name) || LAYOUT_WITH(logs.by_save, name, NULL) || text_equal(name, "training.log"))
        return true;
    return pattern_match("*.csv *.tsv *.jsonl", name, NULL) &&
           words_occur("log logs metrics history results summary training progress stats scores", name, strlen(name));
}

/* What the rows of one text log show. */
struct reading_of_log {
    const struct layout *row; /* if its rows name saves */
    json_t *saves_by_name;    /* to an index into the run's */
    const struct found_run *run;
    struct arena *arena;
    size_t rows;
    const char *own_columns; /* those that tell the framework's log */
    bool has_own_column;
    bool has_step;
    bool has_iteration;
    double first_epoch; /* NaN if it has none */
    size_t named_saves;
    bool strays; /* some save's number is not its iteration less one */
};

static bool is_column(const char *columns, const char *key)
{
    return words_include(columns, key, strlen(key));
}

static void take_scores(struct arena *arena, struct found_save *save, json_t *row)
{
    if (!save->metrics)
        save->metrics = arena_json(arena, json_object());
    const char *key;
    json_t *value;
    json_object_foreach (json_is_object(json_object_get(row, "metrics")) ? json_object_get(row, "metrics") : row, key,
                         value) {
        AUTO_ERR struct err refusal = { 0 };
        if (json_is_number(value) && !is_column(STEP_COLUMNS " " ITERATION_COLUMN " " NO_SCORES, key) &&
            !json_object_get(save->metrics, key) && json_object_size(save->metrics) < MOST_SCORES &&
            name_check_metric(key, &refusal) == RC_OK)
            json_object_set(save->metrics, key, value);
    }
}

static void take_row(void *context, json_t *row)
{
    struct reading_of_log *log = context;
    const char *key;
    json_t *value;
    json_object_foreach (row, key, value) {
        log->has_own_column |= !log->rows && pattern_match(log->own_columns, key, NULL);
        log->has_step |= is_column(STEP_COLUMNS, key);
        log->has_iteration |= is_column(ITERATION_COLUMN, key);
        if (isnan(log->first_epoch) && json_is_number(value) && is_column(EPOCH_COLUMNS, key))
            log->first_epoch = json_number_value(value);
    }
    log->rows++;
    const char *name = log->row ? json_member_text(row, log->row->logs.save_key) : NULL;
    const json_t *index = name ? json_object_get(log->saves_by_name, name) : NULL;
    if (!index)
        return;
    struct found_save *save = log->run->saves[json_integer_value(index)];
    take_scores(log->arena, save, row);
    log->named_saves++;
    log->strays |= json_number_value(json_object_get(row, ITERATION_COLUMN)) != (double)save->name.number + 1;
}

/* A run while its logs are gone through. */
struct aligning {
    struct finds *finds;
    struct found_run *run;
    const struct layout *framework; /* whose way of numbering epochs applies, or NULL */
    int64_t first_saved_epoch;      /* -1 if no name has one */
    bool epochs_agree;              /* a text log has shown that the framework's way holds */
    bool has_iterations;
    bool iterations_agree;
    bool numbers_may_be_epochs; /* as in model_10.pt */
    json_t *saves_by_name;
};

static json_t *add_log(struct aligning *aligning, const char *prefix, const char *counts, bool is_events)
{
    json_t *log = json_pack("{s:[], s:b, s:s, s:s, s:{}}", "files", "events", is_events, "prefix", prefix, "counts",
                            counts, "offsets");
    json_array_append_new(aligning->run->logs, log);
    return log;
}

static void line_up(json_t *log, const char *unit, int offset)
{
    json_object_set_new(json_object_get(log, "offsets"), unit, json_integer(offset));
}

static void line_up_steps(const struct aligning *aligning, json_t *log)
{
    line_up(log, "step", 0);
    if (!aligning->numbers_may_be_epochs && !aligning->has_iterations)
        line_up(log, "number", 0);
}

static void line_up_iterations(const struct aligning *aligning, json_t *log)
{
    if (!aligning->iterations_agree)
        return;
    line_up(log, "counter", -1);
    line_up(log, "number", -1);
}

/* A script usually names its saves and its rows by one variable, unless the first of each suggest otherwise. */
static void line_up_epochs(struct aligning *aligning, json_t *log, const char *path, const struct reading_of_log *read)
{
    double first = read->first_epoch;
    const struct log_rule *rule = aligning->framework ? &aligning->framework->logs : NULL;
    if (rule && rule->columns && !read->has_own_column)
        rule = NULL;
    int ahead = rule && pattern_match(rule->by_epoch, path, NULL) ? rule->ahead : 0;
    if (ahead > 0 ? first >= ahead : ahead < 0 && first != 1 && aligning->first_saved_epoch != 0) {
        aligning->epochs_agree = true;
        line_up(log, "epoch", -ahead);
    } else if ((rule && !rule->ahead) || first + (double)aligning->first_saved_epoch != 1 ||
               aligning->first_saved_epoch < 0) {
        line_up(log, "epoch", 0);
    }
}

static void add_text_log(struct aligning *aligning, const char *path)
{
    struct reading_of_log read = { .row = LAYOUT_WITH(logs.by_save, path, NULL),
                                   .saves_by_name = aligning->saves_by_name,
                                   .run = aligning->run,
                                   .arena = aligning->finds->arena,
                                   .own_columns = aligning->framework ? aligning->framework->logs.columns : NULL,
                                   .first_epoch = NAN };
    const char *text = listing_text(&aligning->finds->listing, path, read.row ? 0 : 2);
    if (text)
        log_rows_each(text, take_row, &read);
    bool by_epoch = !read.has_step && !read.has_iteration && !isnan(read.first_epoch);
    bool counts_nothing = !read.has_step && !read.has_iteration && !by_epoch;
    if (!read.rows || (counts_nothing && !pattern_match("*.csv *.tsv *.jsonl", path, NULL)))
        return;
    const char *counts = read.has_step ? "step" : read.has_iteration ? "iteration" : by_epoch ? "epoch" : "row";
    json_t *log = add_log(aligning, "", counts, false);
    json_array_append_new(json_object_get(log, "files"), json_string(path));
    aligning->has_iterations |= read.has_iteration;
    aligning->iterations_agree |= read.named_saves && !read.strays;
    if (read.has_step)
        line_up_steps(aligning, log);
    else if (read.has_iteration)
        line_up_iterations(aligning, log);
    else if (by_epoch)
        line_up_epochs(aligning, log, path, &read);
}

/* Folders such as train/ and validation/ share their tags. Other folders are the lives of one job. */
static const char *prefix_of(struct arena *arena, const char *home, const char *path)
{
    static const char splits[] = "train training val valid validation eval test";
    const char *folder = listing_parent(arena, path);
    const char *name = path_base(folder);
    const char *last_word = strrchr(name, '_') ? strrchr(name, '_') + 1 : name;
    AUTO_ERR struct err refusal = { 0 };
    if (text_equal(folder, home) || !is_column(splits, last_word) || name_check_metric(name, &refusal))
        return "";
    return arena_printf(arena, "%s/", name);
}

static void add_events(struct aligning *aligning, json_t *by_prefix, const char *path)
{
    const char *prefix = prefix_of(aligning->finds->arena, aligning->run->home, path);
    json_t *log = json_object_get(by_prefix, prefix);
    if (!log) {
        const struct log_rule *rule = aligning->framework ? &aligning->framework->logs : NULL;
        /* Keras's two folders tell its way without a text log, unless a save is numbered 0. */
        bool by_epoch = rule && pattern_match(rule->events, path, NULL) &&
                        (aligning->epochs_agree || (rule->ahead < 0 && aligning->first_saved_epoch != 0));
        log = add_log(aligning, prefix, aligning->has_iterations ? "iteration" : by_epoch ? "epoch" : "step", true);
        json_object_set(by_prefix, prefix, log);
        if (aligning->has_iterations)
            line_up_iterations(aligning, log);
        else if (by_epoch)
            line_up(log, "epoch", -rule->ahead);
        else
            line_up_steps(aligning, log);
    }
    json_array_append_new(json_object_get(log, "files"), json_string(path));
}

static const struct layout *find_framework(const struct found_run *run)
{
    const struct found_save *first = run->saves[0];
    for (const struct layout *layout = layout_table; layout < layout_table + layout_count; layout++) {
        if (!layout->logs.by_epoch ||
            !(pattern_match(layout->sign, first->path, NULL) || pattern_match(layout->saves, first->path, NULL)))
            continue;
        for (size_t i = 0; i < run->log_files.count; i++)
            if (pattern_match(layout->logs.by_epoch, run->log_files.items[i], NULL))
                return layout;
    }
    return NULL;
}

void finds_align_logs(struct finds *finds, struct found_run *run)
{
    AUTO_JSON json_t *saves_by_name = json_object();
    AUTO_JSON json_t *by_prefix = json_object();
    struct aligning aligning = { finds, run, find_framework(run), .first_saved_epoch = -1,
                                 .saves_by_name = saves_by_name };
    run->logs = arena_json(finds->arena, json_array());
    listing_limit(&finds->listing, run->log_files.count, MOST_LOGS, "logs in one run");
    for (size_t i = 0; i < run->save_count; i++) {
        const struct found_save *save = run->saves[i];
        json_object_set_new(saves_by_name, path_base(save->path), json_integer((json_int_t)i));
        if (save->name.naming == NAMING_EPOCH && aligning.first_saved_epoch < 0)
            aligning.first_saved_epoch = save->name.number;
        aligning.numbers_may_be_epochs |=
            save->name.naming == NAMING_NUMBER && !save->is_folder && !save->name.by_table;
    }
    for (size_t i = 0; i < run->log_files.count && !finds->listing.excess; i++)
        if (!file_is_events(run->log_files.items[i]))
            add_text_log(&aligning, run->log_files.items[i]);
    for (size_t i = 0; i < run->log_files.count && !finds->listing.excess; i++)
        if (file_is_events(run->log_files.items[i]))
            add_events(&aligning, by_prefix, run->log_files.items[i]);
}

/* Says how a run's logs line up with its saves.
 *
 * A point at a checkpoint's step becomes its score, and a wrong score is worse than none. So a log has an offset only
 * for those ways of numbering the saves that it is known to agree with. For any other, its curves get a prefix. */
#include <math.h>
#include <string.h>

#include "common/names.h"
#include "server/formats/facts.h"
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
#define SPLIT_WORDS "train training val valid validation eval test"
/* What Ray adds to every row. */
#define NO_SCORES                                                                                                      \
    "time timestamp pid trial_id time_this_iter_s time_total_s time_since_restore iterations_since_restore version"

static bool is_column(const char *columns, const char *key)
{
    return words_include(columns, key, strlen(key));
}

static bool file_is_events(const char *path)
{
    return pattern_match("*tfevents*", path, NULL) && !text_ends(path, ".profile-empty");
}

bool file_is_log(const char *name)
{
    if (file_is_events(name) || LAYOUT_WITH(logs.by_save, name, NULL) ||
        is_column("training.log log.txt metrics.json", name))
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
    json_t *measures;   /* the set of its first row's columns that are named like a score */
    size_t named_saves;
    bool strays; /* some save's number is not its iteration less one */
};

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
        if (!log->rows && facts_names_measure(key))
            json_object_set_new(log->measures, key, json_true());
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
    json_t *split_of_measure; /* from a column to the split of the text logs that have it, or true for several */
    json_t *text_logs;        /* [log, split, measures] for each */
    json_t *event_folders;    /* the set of those that have an event file */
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

/* The part of the data that a log's name or its folder's says that it is about, or "". */
static const char *split_of(struct arena *arena, const char *path)
{
    const char *names[] = { path_base(path), path_base(listing_parent(arena, path)) };
    struct strings splits = strings_split(arena, SPLIT_WORDS, ' ');
    for (size_t i = 0; i < COUNT_OF(names); i++)
        for (size_t j = splits.count; j-- > 0;)
            if (words_occur(splits.items[j], names[i], strlen(names[i])))
                return splits.items[j];
    return "";
}

static void note_measures(struct aligning *aligning, json_t *log, const char *path, json_t *measures)
{
    const char *split = split_of(aligning->finds->arena, path);
    const char *name;
    json_t *unused;
    json_object_foreach (measures, name, unused) {
        const json_t *known = json_object_get(aligning->split_of_measure, name);
        if (!text_equal(json_string_value(known), split) && !words_occur(SPLIT_WORDS, name, strlen(name)))
            json_object_set_new(aligning->split_of_measure, name, known ? json_true() : json_string(split));
    }
    json_array_append_new(aligning->text_logs, json_pack("[O, s, O]", log, split, measures));
}

/* The `loss` of train_log.csv would else overwrite that of val_log.csv. */
static void keep_splits_apart(const struct aligning *aligning)
{
    size_t index;
    const json_t *item;
    json_array_foreach (aligning->text_logs, index, item) {
        const char *split = json_string_value(json_array_get(item, 1));
        const char *name;
        json_t *unused;
        json_object_foreach (json_array_get(item, 2), name, unused)
            if (*split && json_is_true(json_object_get(aligning->split_of_measure, name)))
                json_object_set_new(json_array_get(item, 0), "prefix", json_sprintf("%s/", split));
    }
}

static void add_text_log(struct aligning *aligning, const char *path)
{
    struct reading_of_log read = { .row = LAYOUT_WITH(logs.by_save, path, NULL),
                                   .saves_by_name = aligning->saves_by_name,
                                   .run = aligning->run,
                                   .arena = aligning->finds->arena,
                                   .own_columns = aligning->framework ? aligning->framework->logs.columns : NULL,
                                   .measures = arena_json(aligning->finds->arena, json_object()),
                                   .first_epoch = NAN };
    const char *text = listing_text(&aligning->finds->listing, path, read.row ? 0 : 2);
    if (text)
        listing_claim(&aligning->finds->listing, log_rows_memory(text));
    if (text && !aligning->finds->listing.excess)
        log_rows_each(text, take_row, &read);
    bool by_epoch = !read.has_step && !read.has_iteration && !isnan(read.first_epoch);
    bool counts_nothing = !read.has_step && !read.has_iteration && !by_epoch;
    if (!read.rows || (counts_nothing && !pattern_match("*.csv *.tsv *.jsonl", path, NULL)))
        return;
    const char *counts = read.has_step ? "step" : read.has_iteration ? "iteration" : by_epoch ? "epoch" : "row";
    json_t *log = add_log(aligning, "", counts, false);
    json_array_append_new(json_object_get(log, "files"), json_string(path));
    note_measures(aligning, log, path, read.measures);
    aligning->has_iterations |= read.has_iteration;
    aligning->iterations_agree |= read.named_saves && !read.strays;
    if (read.has_step)
        line_up_steps(aligning, log);
    else if (read.has_iteration)
        line_up_iterations(aligning, log);
    else if (by_epoch)
        line_up_epochs(aligning, log, path, &read);
}

/* Folders such as train/ and validation/ share their tags, as do those that add_scalars() and add_hparams() make beside
 * their writer's own file. Other folders are the attempts of one job. */
static const char *prefix_of(const struct aligning *aligning, const char *path)
{
    struct arena *arena = aligning->finds->arena;
    const char *folder = listing_parent(arena, path);
    const char *name = path_base(folder);
    const char *last_word = strrchr(name, '_') ? strrchr(name, '_') + 1 : name;
    AUTO_ERR struct err refusal = { 0 };
    bool is_apart =
        is_column(SPLIT_WORDS, last_word) || json_object_get(aligning->event_folders, listing_parent(arena, folder));
    if (text_equal(folder, aligning->run->home) || !*folder || !is_apart || name_check_metric(name, &refusal))
        return "";
    return arena_printf(arena, "%s/", name);
}

static void add_events(struct aligning *aligning, json_t *by_prefix, const char *path)
{
    const char *prefix = prefix_of(aligning, path);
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
    AUTO_JSON json_t *split_of_measure = json_object();
    AUTO_JSON json_t *text_logs = json_array();
    AUTO_JSON json_t *event_folders = json_object();
    struct aligning aligning = { .finds = finds,
                                 .run = run,
                                 .framework = find_framework(run),
                                 .first_saved_epoch = -1,
                                 .saves_by_name = saves_by_name,
                                 .split_of_measure = split_of_measure,
                                 .text_logs = text_logs,
                                 .event_folders = event_folders };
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
    for (size_t i = 0; i < run->log_files.count && !finds->listing.excess; i++) {
        if (file_is_events(run->log_files.items[i]))
            json_object_set_new(event_folders, listing_parent(finds->arena, run->log_files.items[i]), json_true());
        else
            add_text_log(&aligning, run->log_files.items[i]);
    }
    keep_splits_apart(&aligning);
    for (size_t i = 0; i < run->log_files.count && !finds->listing.excess; i++)
        if (file_is_events(run->log_files.items[i]))
            add_events(&aligning, by_prefix, run->log_files.items[i]);
}

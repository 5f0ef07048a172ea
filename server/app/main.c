#include <malloc.h>
#include <stdlib.h>

#include "common/fetch.h"
#include "common/memory.h"
#include "server/app/commands.h"
#include "server/app/features.h"
#include "server/app/jobs.h"
#include "server/app/signals.h"

enum {
    EXIT_USAGE = 2,
    MALLOC_ARENAS = 4,
    MALLOC_MMAP_FROM_BYTES = 512 * 1024,
    MALLOC_TRIM_FROM_BYTES = 2 * 1024 * 1024,
};

/* With a thread per connection, glibc would keep eight arenas a core, each as large as it ever was. */
static void keep_memory_small(void)
{
#ifdef __GLIBC__
    mallopt(M_ARENA_MAX, MALLOC_ARENAS);
    mallopt(M_MMAP_THRESHOLD, MALLOC_MMAP_FROM_BYTES);
    mallopt(M_TRIM_THRESHOLD, MALLOC_TRIM_FROM_BYTES);
#endif
}

static int report(const struct err *err, int status)
{
    fprintf(stderr, "ckptd: %s\n", err->message);
    if (err->hint[0])
        fprintf(stderr, "hint: %s\n", err->hint);
    return status;
}

static enum rc configure_features(struct app *app, struct err *err)
{
    for (const struct feature *const *feature = all_features; *feature; feature++) {
        if ((*feature)->configure && command_needs(app->command, *feature) && (*feature)->configure(app, err))
            return err->code;
    }
    return RC_OK;
}

static enum rc run_command(struct app *app, const struct strings *arguments, struct err *err)
{
    enum rc rc = RC_OK;
    size_t started = 0;
    while (rc == RC_OK && all_features[started]) {
        const struct feature *feature = all_features[started];
        if (feature->start && command_needs(app->command, feature))
            rc = feature->start(app, err);
        started += rc == RC_OK;
    }
    if (rc == RC_OK)
        rc = app->command->run(app, arguments, err);

    app->stopping = true;
    while (started--) {
        const struct feature *feature = all_features[started];
        if (feature->stop && command_needs(app->command, feature))
            feature->stop(app);
    }
    return rc;
}

static int run(struct app *app, struct strings words, struct err *err)
{
    bool bare = words.count == 0;
    bool help = bare || strings_contain(&words, "--help") || strings_contain(&words, "-h");
    if (!bare && text_equal(words.items[0], "help")) {
        help = true;
        words = (struct strings){ words.items + 1, words.count - 1 };
    }
    if (strings_contain(&words, "--version")) {
        printf("ckptd %s\n", ckptd_version);
        return EXIT_SUCCESS;
    }

    size_t typed = words.count;
    if (command_find(app->arena, &words, &app->command, err))
        return report(err, EXIT_USAGE);
    if (help) {
        command_print_help(app->command, words.count == typed, bare ? stderr : stdout);
        return bare ? EXIT_USAGE : EXIT_SUCCESS;
    }

    app->serving = text_equal(app->command->name, "serve");
    app->no_init = app->command->data != DATA_CREATE;
    signals_prepare(app->serving);
    fetch_init();
    struct strings arguments = { 0 };
    if (command_parse(app->arena, app->command, &words, &arguments, err) || configure_features(app, err))
        return report(err, EXIT_USAGE);
    return run_command(app, &arguments, err) == RC_OK ? EXIT_SUCCESS : report(err, EXIT_FAILURE);
}

int main(int argc, char **argv)
{
    keep_memory_small();
    memory_count_json();
    AUTO_ARENA struct arena *arena = arena_new();
    AUTO_ERR struct err err = { 0 };
    struct app app = { .arena = arena, .jobs = jobs_new(arena) };
    struct strings words = { 0 };
    for (int i = 1; i < argc; i++)
        strings_add(arena, &words, argv[i]);

    int status = run(&app, words, &err);
    if (fflush(stdout) != 0 && !app.serving) {
        perror("ckptd: cannot write the output");
        return EXIT_FAILURE;
    }
    return status;
}

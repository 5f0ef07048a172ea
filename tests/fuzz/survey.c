/* The survey of a folder. The input is a path on each line; after a tab comes the file's text, with | for line ends.
 * Input that is JSON is instead taken as the question itself. Either is also judged as the two ends of a file. */
#include "server/layouts/survey.h"

#include "common/text.h"
#include "tests/fuzz/fuzz.h"

static void add_name(json_t *folders, const char *folder, const char *name)
{
    if (!json_object_get(folders, folder))
        json_object_set_new(folders, folder, json_array());
    json_t *names = json_object_get(folders, folder);
    for (size_t i = 0; i < json_array_size(names); i++)
        if (text_equal(json_string_value(json_array_get(names, i)), name))
            return;
    json_array_append_new(names, json_string(name));
}

static void add_line(struct arena *arena, struct survey_question *question, const char *line)
{
    size_t length = strcspn(line, "\t");
    char *text = arena_strdup(arena, line + length + (line[length] != '\0'));
    for (char *bar = text; (bar = strchr(bar, '|'));)
        *bar = '\n';
    struct strings names = strings_split(arena, arena_strndup(arena, line, length), '/');
    const char *path = "";
    for (size_t i = 0; i < names.count; i++) {
        add_name(question->folders, path, arena_printf(arena, "%s%s", names.items[i], i + 1 < names.count ? "/" : ""));
        path = arena_printf(arena, "%s%s%s", path, *path ? "/" : "", names.items[i]);
    }
    json_object_set_new(question->texts, path, json_string(text));
}

static struct survey_question make_question(struct arena *arena, const uint8_t *data, size_t size)
{
    const char *text =
        json_string_value(arena_json(arena, json_from_text(arena_strndup(arena, (const char *)data, size))));
    json_t *given = json_parse_stored(arena, text);
    if (json_is_object(json_object_get(given, "folders")))
        return (struct survey_question){ .folders = json_object_get(given, "folders"),
                                         .texts = json_object_get(given, "texts"),
                                         .earlier = json_object_get(given, "earlier") };
    struct survey_question question = { .folders = arena_json(arena, json_pack("{s:[]}", "")),
                                        .texts = arena_json(arena, json_object()),
                                        .ranks = (int64_t)(size % 3) };
    struct strings lines = strings_split(arena, text, '\n');
    for (size_t i = 0; i < lines.count; i++)
        add_line(arena, &question, lines.items[i]);
    return question;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_ARENA struct arena *arena = arena_new();
    AUTO_ERR struct err err = { 0 };
    const struct survey_question question = make_question(arena, data, size);
    json_t *answer = NULL;
    enum rc rc = layouts_survey(arena, &question, &answer, &err);
    REQUIRE(rc == RC_OK || rc == RC_TOO_LARGE || rc == RC_BAD_REQUEST);
    if (rc == RC_OK)
        require_json(arena, answer);
    const struct file_ends ends = { size % 2 ? "a.pt" : "a.safetensors", size + 100000, (const char *)data, size,
                                    size / 2 };
    require_json(arena, layouts_judge_ends(arena, &ends));
    return 0;
}

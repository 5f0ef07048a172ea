/* File paths, as they come in a URL, and names. */
#include "common/names.h"
#include "common/text.h"
#include "tests/fuzz/fuzz.h"

static void check_path(struct arena *arena, const char *path, struct err *err)
{
    if (!path || path_check(path, PATH_DEFAULT_MAX_BYTES, err))
        return;
    const char *fenced = arena_printf(arena, "/%s/", path);
    REQUIRE(!strstr(fenced, "//") && !strstr(fenced, "/./") && !strstr(fenced, "/../") && !strpbrk(path, "\\\r\n"));
    REQUIRE(strlen(path) <= PATH_DEFAULT_MAX_BYTES && arena_json(arena, json_string(path)) != NULL);
    const char *encoded = percent_encode(arena, path, true);
    REQUIRE(text_equal(percent_decode(arena, encoded, strlen(encoded)), path));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_ARENA struct arena *arena = arena_new();
    AUTO_ERR struct err err = { 0 };
    AUTO_FREE char *text = strndup((const char *)data, size);
    check_path(arena, text, &err);
    check_path(arena, percent_decode(arena, (const char *)data, size), &err);
    REQUIRE(name_check_project(text, &err) || name_fits_hub(text));
    REQUIRE(name_check_run(text, &err) || name_fits_hub(text));
    REQUIRE(name_check_tag(text, &err) || !text_is_digits(text));
    REQUIRE(name_check_attempt(text, &err) || arena_json(arena, json_string(text)) != NULL);
    REQUIRE(name_check_metric(text, &err) || arena_json(arena, json_string(text)) != NULL);
    return 0;
}

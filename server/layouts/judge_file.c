/* The verdict on one file under its name, which may promise a format. */
#include <string.h>

#include "common/names.h"
#include "common/text.h"
#include "server/layouts/layouts.h"

static const struct claim {
    const char *pattern;
    const char *format;
} claims[] = {
    { "*.pt", "torch" },
    { "*.pth", "torch" },
    { "*.ckpt", "torch" },
    { "*.pt.prev", "torch" },
    { "*.pt.tmp", "torch" },
    { "*.pth.tar", "torch" },
    /* Any other .bin may be raw tokens. */
    { "*pytorch_model*.bin", "torch" },
    { "adapter_model.bin", "torch" },
    { "optimizer.bin", "torch" },
    { "scheduler.bin", "torch" },
    { "training_args.bin", "torch" },
    { "*.safetensors", "safetensors" },
    { "*.gguf", "gguf" },
    { "*.distcp", "distcp" },
    { "*.index.json", "json" },
    { "trainer_state.json", "json" },
};

/* The format that a file's name promises, or NULL. */
static const char *claimed_format(const char *path)
{
    for (size_t i = 0; path && i < COUNT_OF(claims); i++)
        if (text_glob(claims[i].pattern, path_base(path)))
            return claims[i].format;
    return NULL;
}

static const char *find_damage(const struct layout_file *file, const json_t *report)
{
    const char *claim = claimed_format(file->path);
    if (file->path && !strstr(file->path, ".distcp") && text_equal(json_member_text(report, "format"), "distcp"))
        claim = "torch"; /* only a DCP shard is several archives in a row */
    const char *suspect = json_member_text(report, "suspect_format");
    if (json_member_text(report, "damage") || !claim)
        return json_member_text(report, "damage");
    if (text_equal(suspect, claim))
        return json_member_text(report, "suspect_damage");
    if (!json_is_true(json_object_get(report, "blank")))
        return NULL;
    if (file->size > 0)
        return "every byte of it is zero";
    return text_equal(claim, "distcp") ? NULL : "it is empty"; /* a rank may have nothing to write */
}

enum rc layouts_judge_file(const struct layout_file *file, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    const char *damage = find_damage(file, json_parse_stored(arena, file->report));
    if (!damage)
        return RC_OK;
    err_set(err, RC_DAMAGED_FILE, "%s is damaged: %s", file->path ? file->path : "the file", damage);
    if (file->path)
        err_detail(err, "path", json_from_text(file->path));
    return err_hint(err, "Save it again, and upload it once the writer has closed it. To store these bytes as they "
                         "are, add check=0.");
}

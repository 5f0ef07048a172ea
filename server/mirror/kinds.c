/* The kinds of repo, and how a name shows its kind. */
#include <string.h>

#include "server/mirror/mirror.h"

/* Models come first, and have no prefix. The namespace index of mirror_names lists the prefixes too. */
static const struct repo_kind kinds[] = {
    { "model", "models", "" },
    { "dataset", "datasets", "datasets/" },
    { "kernel", "kernels", "kernels/" },
};

const struct repo_kind *mirror_repo_kind(const char *name)
{
    for (size_t i = 1; i < COUNT_OF(kinds); i++)
        if (text_starts(name, kinds[i].prefix))
            return &kinds[i];
    return &kinds[0];
}

const struct repo_kind *mirror_kind_of_type(const char *type)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (text_equal(type, kinds[i].type))
            return &kinds[i];
    return NULL;
}

const struct repo_kind *mirror_kind_of_api(const char *word)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (text_equal(word, kinds[i].api_word))
            return &kinds[i];
    return NULL;
}

const char *mirror_repo_id(const char *name)
{
    return name + strlen(mirror_repo_kind(name)->prefix);
}

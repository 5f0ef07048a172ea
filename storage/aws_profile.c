#include "storage/aws_profile.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "common/files.h"
#include "common/json.h"

#define FILE_MAX_BYTES MIB
#define BLANKS " \t\r\n"

struct reader {
    struct arena *arena;
    const struct aws_file *file;
    struct aws_profile *profile;
    bool in_a_section;
    bool in_ours;
    const char *last_name; /* of this section's last setting, or NULL */
    size_t last_indent;
};

bool aws_split_words(struct arena *arena, const char *text, struct strings *out)
{
    *out = (struct strings){ 0 };
    while (*(text += strspn(text, BLANKS))) {
        AUTO_BUF struct buf word = { 0 };
        char quote = 0;
        for (; *text && (quote || !strchr(BLANKS, *text)); text++) {
            if (*text == '\\' && text[1] && (!quote || (quote == '"' && strchr("\"\\", text[1]))))
                buf_putc(&word, *++text);
            else if (*text == quote)
                quote = 0;
            else if (!quote && strchr("\"'", *text))
                quote = *text;
            else
                buf_putc(&word, *text);
        }
        if (quote)
            return false;
        strings_add(arena, out, arena_strdup(arena, buf_text(&word)));
    }
    return true;
}

static char *trim(char *text)
{
    text += strspn(text, BLANKS);
    for (size_t length = strlen(text); length && strchr(BLANKS, text[length - 1]); length--)
        text[length - 1] = '\0';
    return text;
}

static bool is_our_section(const struct reader *reader, const char *title)
{
    const char *wanted = reader->file->profile;
    if (!reader->file->is_config || text_equal(title, "default"))
        return text_equal(title, wanted);
    struct strings words;
    return aws_split_words(reader->arena, title, &words) && words.count == 2 && text_equal(words.items[0], "profile") &&
           text_equal(words.items[1], wanted);
}

static void read_section(struct reader *reader, char *line)
{
    line[strcspn(line, "]")] = '\0';
    reader->in_a_section = true;
    reader->in_ours = is_our_section(reader, trim(line + 1));
    reader->profile->exists |= reader->in_ours;
    reader->last_name = NULL;
}

static bool is_key(const char *setting)
{
    return strncasecmp(setting, "aws_", strlen("aws_")) == 0;
}

static bool read_setting(struct reader *reader, char *line, size_t indent)
{
    json_t *settings = reader->profile->settings;
    /* A deeper line goes on with the setting above it, as those under `s3 =` do. A key is always one line. */
    if (reader->last_name && indent > reader->last_indent && !is_key(reader->last_name) && !is_key(line)) {
        const char *start = json_member_text(settings, reader->last_name);
        const char *joined = arena_printf(reader->arena, "%s\n%s", start, line);
        return json_object_set_new_nocheck(settings, reader->last_name, json_string_nocheck(joined)) == 0;
    }
    char *name = trim(strsep(&line, "=:"));
    if (!line || !name[0] || strpbrk(name, BLANKS))
        return false;
    for (char *letter = name; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    reader->last_name = name;
    reader->last_indent = indent;
    return json_object_set_new_nocheck(settings, name, json_string_nocheck(trim(line))) == 0;
}

/* Whether the line makes sense. Those of other profiles are not judged. */
static bool read_line(struct reader *reader, char *line)
{
    size_t indent = strspn(line, BLANKS);
    line = trim(line);
    if (!line[0] || strchr("#;", line[0]))
        return true;
    if (line[0] != '[')
        return reader->in_ours ? read_setting(reader, line, indent) : reader->in_a_section;
    read_section(reader, line);
    return true;
}

/* Like strsep, for lines that end in LF, CR LF or CR. */
static char *cut_line(char **rest)
{
    bool ends_in_two = text_starts(*rest + strcspn(*rest, "\r\n"), "\r\n");
    char *line = strsep(rest, "\r\n");
    if (ends_in_two)
        ++*rest;
    return line;
}

enum rc aws_profile_load(struct arena *arena, const struct aws_file *file, struct aws_profile *out, struct err *err)
{
    *out = (struct aws_profile){ .settings = arena_json(arena, json_object()) };
    AUTO_BUF struct buf text = { 0 };
    if (file_load(file->path, FILE_MAX_BYTES, &text, err))
        return err->code;
    char *rest = text.data + text_bom_length(text.data);
    struct reader reader = { .arena = arena, .file = file, .profile = out };
    bool is_text = strlen(text.data) == text.length;
    for (unsigned number = 1; rest; number++)
        if (!read_line(&reader, cut_line(&rest)) && !out->misfit_number)
            out->misfit_number = number;
    if (!is_text && !out->exists)
        return err_set(err, RC_BAD_REQUEST, "%s is not UTF-8 text", file->path);
    return RC_OK;
}

const char *aws_profile_get(const struct aws_profile *profile, const char *name)
{
    return json_member_text(profile->settings, name);
}

struct s3_keys aws_profile_keys(const struct aws_profile *profile)
{
    return (struct s3_keys){
        .access_key = aws_profile_get(profile, "aws_access_key_id"),
        .secret_key = aws_profile_get(profile, "aws_secret_access_key"),
        .session_token = aws_profile_get(profile, "aws_session_token"),
    };
}

#include "storage/xml.h"

#include <ctype.h>
#include <expat.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_DEPTH = 16
};

struct builder {
    XML_Parser parser;
    struct arena *arena;
    struct buf text;
    size_t depth;
    struct xml *open[MAX_DEPTH];
    struct xml **tail[MAX_DEPTH + 1]; /* where the next element of each depth goes */
};

static void on_start(void *context, const char *name, const char **attributes)
{
    (void)attributes;
    struct builder *builder = context;
    size_t depth = builder->depth++;
    if (depth >= MAX_DEPTH) {
        XML_StopParser(builder->parser, false);
        return;
    }
    const char *colon = strchr(name, ':');
    struct xml *element = ARENA_NEW(builder->arena, struct xml, 1);
    element->name = arena_strdup(builder->arena, colon ? colon + 1 : name);
    *builder->tail[depth] = element;
    builder->tail[depth] = &element->next;
    builder->tail[depth + 1] = &element->children;
    builder->open[depth] = element;
    buf_truncate(&builder->text, 0);
}

static void on_text(void *context, const char *text, int length)
{
    buf_add(&((struct builder *)context)->text, text, (size_t)length);
}

static void on_end(void *context, const char *name)
{
    (void)name;
    struct builder *builder = context;
    if (--builder->depth >= MAX_DEPTH)
        return;
    struct xml *element = builder->open[builder->depth];
    element->text = element->children ? "" : arena_strdup(builder->arena, buf_text(&builder->text));
}

static void on_doctype(void *context, const char *name, const char *system_id, const char *public_id, int has_subset)
{
    (void)name, (void)system_id, (void)public_id, (void)has_subset;
    XML_StopParser(((struct builder *)context)->parser, false);
}

const struct xml *xml_parse(struct arena *arena, const char *text, size_t length)
{
    for (; length && isspace((unsigned char)*text); length--)
        text++;
    if (length == 0 || length > INT_MAX)
        return NULL;

    struct xml *root = NULL;
    struct builder builder = { .parser = XML_ParserCreate(NULL), .arena = arena, .tail = { &root } };
    if (!builder.parser)
        abort();
    XML_SetUserData(builder.parser, &builder);
    XML_SetElementHandler(builder.parser, on_start, on_end);
    XML_SetCharacterDataHandler(builder.parser, on_text);
    XML_SetStartDoctypeDeclHandler(builder.parser, on_doctype);
    bool whole = XML_Parse(builder.parser, text, (int)length, true) == XML_STATUS_OK;
    XML_ParserFree(builder.parser);
    buf_free(&builder.text);
    return whole ? root : NULL;
}

const struct xml *xml_child(const struct xml *parent, const char *name)
{
    for (const struct xml *child = parent ? parent->children : NULL; child; child = child->next)
        if (strcmp(child->name, name) == 0)
            return child;
    return NULL;
}

const char *xml_text(const struct xml *parent, const char *name)
{
    const struct xml *child = xml_child(parent, name);
    return child ? child->text : NULL;
}

void xml_write(struct buf *out, const char *name, const char *text)
{
    buf_printf(out, "<%s>", name);
    for (; *text; text++) {
        if (strchr("<>&", *text))
            buf_printf(out, "&#%d;", *text);
        else
            buf_putc(out, *text);
    }
    buf_printf(out, "</%s>", name);
}

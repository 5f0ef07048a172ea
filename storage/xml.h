/* S3's replies as a small tree. Attributes and namespaces are dropped, and a document type is refused. */
#pragma once

#include "common/arena.h"
#include "common/buf.h"

struct xml {
    const char *name;
    const char *text; /* of an element without children; "" otherwise */
    struct xml *children;
    struct xml *next;
};

/* The root element, in the arena; NULL if the text is not a whole document. White space may come first. */
const struct xml *xml_parse(struct arena *arena, const char *text, size_t length);
/* The first child of that name, and its text; or NULL. `parent` may be NULL. */
const struct xml *xml_child(const struct xml *parent, const char *name);
const char *xml_text(const struct xml *parent, const char *name);
/* Appends <name>text</name>, escaped. */
void xml_write(struct buf *out, const char *name, const char *text);

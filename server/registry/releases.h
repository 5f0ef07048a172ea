/* Releasing: the next version of a versioned run, made of any checkpoint that the caller may read. No bytes move. The
 * version's project becomes an owner of them, so it depends on nothing in the source's. */
#pragma once

#include "server/registry/save.h"

struct release_request {
    struct run_name name;
    const char *from;  /* a locator with an id */
    const char *after; /* the number or the id that the newest version must have; 0 for none; NULL: any */
    struct strings tags;
    const char *note;
    bool force; /* the source may be unhealthy or doubted */
};

MUST_CHECK enum rc release_make(struct call *call, const struct release_request *request, struct saved *out,
                                struct err *err);

/* The Hugging Face routes, served at the root: a run is the model `project/run`, and any other repo is mirrored. */
#pragma once

#include "server/http/route.h"
#include "server/mirror/mirror.h"
#include "server/registry/registry.h"

struct hub {
    struct registry *registry;
    struct mirror *mirror;
    const char *default_project; /* for a pushed name that has none; may be NULL */
};

/* Their paths start with wildcards, so add them after every other table, in this order. `hub` is borrowed. */
struct route_table hub_write_table(struct hub *hub);
struct route_table hub_route_table(struct hub *hub);
/* Call every few seconds: removes the xorbs of uploads that are over. */
void hub_sweep_xorbs(const struct hub *hub);

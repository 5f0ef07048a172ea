/* The Hugging Face routes, served at the root: a run is the model `project/run`, and any other repo is mirrored. */
#pragma once

#include "server/http/route.h"
#include "server/mirror/mirror.h"
#include "server/registry/registry.h"

struct hub {
    struct registry *registry;
    struct mirror *mirror;
};

/* Its paths start with wildcards, so add it after every other table. `hub` is borrowed. */
struct route_table hub_route_table(struct hub *hub);

#include "server/registry/descent.h"

#include <stdlib.h>

#define NO_LIMIT INT64_MAX

struct node {
    const struct attempt *attempt;
    bool counts;
    int64_t cut;           /* it replaces what its ancestors have after this step */
    struct node *parent;   /* NULL for the first */
    struct node *previous; /* the nearest before it that counts */
    bool on_line;
    bool bypassed; /* an attempt on the line resumed from before it */
    int64_t limit; /* on the line: it is live up to this step. Off it: what it left was */
};

struct tree {
    struct node *nodes;
    size_t count;
    int64_t root_limit; /* for what came before any attempt that counts */
};

static int64_t lower(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static int compare_id(const void *id, const void *node)
{
    int64_t a = *(const int64_t *)id;
    int64_t b = ((const struct node *)node)->attempt->id;
    return (a > b) - (a < b);
}

/* Among the first `count`. */
static struct node *find(const struct tree *tree, size_t count, int64_t id)
{
    return bsearch(&id, tree->nodes, count, sizeof *tree->nodes, compare_id);
}

/* A look holds back the job's checkpoints until it has given them back, since it may be a restart. It takes the curves
 * only by logging. Nor are they taken by one that began beside a running job, and saved again after that had stopped.
 */
static bool counts(const struct attempt *attempt, bool for_curves)
{
    if (!attempt->declared)
        return attempt->leads && !(for_curves && attempt->beside_id);
    if (attempt->leads || attempt->resume_ref)
        return true;
    return !attempt->gave_back && (!for_curves || attempt->first_step != NO_STEP);
}

static void follow_line(struct tree *tree, struct node *head)
{
    tree->root_limit = NO_LIMIT;
    for (struct node *node = head; node; node = node->parent) {
        node->on_line = true;
        node->limit = tree->root_limit;
        tree->root_limit = lower(node->limit, node->cut);
        for (struct node *between = node->parent ? node->parent + 1 : tree->nodes; between < node; between++)
            between->bypassed = node->attempt->declared;
    }
}

/* The limit of the work that the run stood at in this attempt's time. */
static int64_t limit_at(const struct tree *tree, const struct node *node)
{
    if (node && !node->counts && !node->on_line)
        node = node->previous;
    return node ? node->limit : tree->root_limit;
}

static struct tree grow(struct arena *arena, struct attempts attempts, bool for_curves)
{
    struct tree tree = { ARENA_NEW(arena, struct node, attempts.count + 1), attempts.count, NO_LIMIT };
    struct node *head = NULL;
    for (size_t i = 0; i < attempts.count; i++) {
        const struct attempt *attempt = &attempts.items[i];
        struct node *node = &tree.nodes[i];
        struct node *resumed = find(&tree, i, attempt->resume_attempt_id);
        *node = (struct node){ .attempt = attempt,
                               .counts = counts(attempt, for_curves),
                               .cut = NO_LIMIT,
                               .parent = resumed ? resumed : head,
                               .previous = head };
        if (attempt->declared)
            node->cut = attempt->resume_step;
        else if (for_curves && node->counts && attempt->first_step != NO_STEP)
            node->cut = attempt->first_step - 1;
        head = node->counts ? node : head;
    }
    follow_line(&tree, head);
    for (struct node *node = tree.nodes; node < tree.nodes + tree.count; node++)
        if (!node->on_line)
            node->limit = lower(node->cut, limit_at(&tree, node->parent));
    return tree;
}

/* For an attempt that is off the line and does not count. */
static int64_t side_limit(const struct tree *tree, const struct node *node)
{
    const struct node *beside = find(tree, tree->count, node->attempt->beside_id);
    return limit_at(tree, beside ? beside : node);
}

struct reaches descent_of_checkpoints(struct arena *arena, struct attempts attempts)
{
    struct tree tree = grow(arena, attempts, false);
    struct reaches reaches = { ARENA_NEW(arena, int64_t, tree.count), ARENA_NEW(arena, int64_t, tree.count),
                               tree.count };
    for (size_t i = 0; i < tree.count; i++) {
        const struct node *node = &tree.nodes[i];
        reaches.attempt_ids[i] = node->attempt->id;
        if (node->on_line)
            reaches.last_steps[i] = node->limit;
        else
            reaches.last_steps[i] = node->counts ? NO_STEP : side_limit(&tree, node);
    }
    return reaches;
}

/* What an attempt off the line logged at or before its resume point is about weights that are on it, and stays. */
static struct showing showing_of(const struct tree *tree, const struct node *node)
{
    const struct attempt *attempt = node->attempt;
    int64_t limit = node->on_line || node->counts || attempt->declared ? node->limit : side_limit(tree, node);
    struct showing showing = { .hidden_from = limit == NO_LIMIT ? NO_STEP : limit + 1, .tier = TIER_REST };
    if (node->counts || attempt->declared) {
        showing.tier = node->on_line ? TIER_DESCENT : TIER_REST;
    } else if (attempt->saved && !attempt->leads) {
        showing.spare = true;
    } else if (attempt->beside_id && !attempt->leads) {
        showing.tier = TIER_BESIDE_JOB;
    } else if (!node->bypassed) {
        showing.tier = TIER_DESCENT;
        showing.takes_names = node != tree->nodes;
    }
    return showing;
}

struct showing *descent_of_curves(struct arena *arena, struct attempts attempts)
{
    struct tree tree = grow(arena, attempts, true);
    struct showing *showings = ARENA_NEW(arena, struct showing, tree.count);
    for (size_t i = 0; i < tree.count; i++)
        showings[i] = showing_of(&tree, &tree.nodes[i]);
    return showings;
}

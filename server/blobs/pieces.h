/* Pieces: what a client sends ahead of the list that says how its files are put together from them.
 *
 * They lie on this server's disk, in a folder for each upload, and are neither synced nor verified: the files that are
 * made of them take the ingest path. Names and prefixes are plain file names, which the caller has checked. */
#pragma once

#include "server/blobs/blobs.h"

struct piece;

/* `size` is what may come. The arena ends the piece, and removes it unless it was kept. */
MUST_CHECK enum rc piece_begin(struct blobs *blobs, struct arena *arena, const char *upload, uint64_t size,
                               struct piece **out, struct err *err);
MUST_CHECK enum rc piece_write(struct piece *piece, const void *bytes, size_t length, struct err *err);
/* What was written so far. The arena owns it. */
MUST_CHECK enum rc piece_read(struct piece *piece, struct source **out, struct err *err);
MUST_CHECK enum rc piece_keep(struct piece *piece, const char *name, struct err *err);
/* RC_NOT_FOUND if this server does not have it. */
MUST_CHECK enum rc piece_open(struct blobs *blobs, const char *upload, const char *name, struct source **out,
                              struct err *err);

/* Notes that the upload's files have been made, so that its pieces are wanted only for a retry. A new piece undoes it.
 */
MUST_CHECK enum rc pieces_mark_used(struct blobs *blobs, const char *upload, struct err *err);
/* Of the uploads whose names start with `prefix`. */
uint64_t pieces_bytes(struct blobs *blobs, const char *prefix);
/* Removes those of these uploads that nothing has touched for so long: the used ones, and the others. */
void pieces_sweep(struct blobs *blobs, const char *prefix, int64_t used_idle_ms, int64_t other_idle_ms);

/* A checkpoint's model weights as one safetensors file of known length that can be read at any offset.
 * Nothing is stored: a generated header is followed by ranges of the checkpoint's own files. */
#pragma once

#include "server/blobs/blobs.h"
#include "server/model/registry.h"

struct weights_file;

/* All zero leaves every choice to the server. */
struct weights_choice {
    struct strings files; /* paths or globs; an index or a `.metadata` stands for its shards */
    const char *key;      /* the container inside each file, as in "ema.model"; "." is the top */
    struct strings drop;  /* globs of names to leave out */
    struct strings only;  /* sorted; if any, exactly the tensors with these full names, whatever they are for */
    bool everything;      /* every tensor of the files is a weight, whatever its name suggests */
    const char *dtype;    /* one of CAST_TARGETS (cast.h), for every float tensor; NULL leaves each as it is */
    /* For reading tensors one by one: there is no header, and the pieces have labels and are in the order of their
     * names, by strverscmp. */
    bool listed;
};

struct weights {
    struct source *source;           /* the caller frees it */
    struct digest fingerprint;       /* equal only for equal bytes, so it serves as an ETag; not their SHA-256 */
    const struct weights_file *file; /* lives as long as the source; NULL if that is simply a stored file */
};

/* `files` need their reports; what is needed of them is copied. The header says `"format": "pt"`.
 * RC_NO_WEIGHTS if there are none or one cannot be copied; RC_AMBIGUOUS, with the detail `options`, if the caller has
 * to choose; RC_BUSY as in shelf.h. Reads the structure of each weights file, and no tensor. */
MUST_CHECK enum rc export_weights(struct blobs *blobs, const struct files *files, const struct weights_choice *choice,
                                  struct weights *out, struct err *err);

/* Whether export_weights will always answer so for the same files and choice. */
bool export_refusal_lasts(enum rc rc);

/* Whether the reports show one clear set of weights, in torch files or DCP shards. Reads no bytes, so export_weights
 * may still refuse. */
bool export_has_torch_weights(const struct files *files);

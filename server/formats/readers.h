/* The reader of each format. Each fills in the reading's report and tensors, and sets `format` only once it is sure. */
#pragma once

#include "server/formats/reading.h"
#include "server/formats/value.h"

enum {
    SNIFF_BYTES = 16
};

/* What a file's first bytes suggest. */
enum family {
    FAMILY_UNKNOWN,
    FAMILY_ZIP,
    FAMILY_PICKLE,
    FAMILY_SAFETENSORS,
    FAMILY_GGUF,
    FAMILY_JSON,
};

enum family formats_sniff(const uint8_t *head, size_t length);
/* Runs the reader that fits. The caller then checks `failed`. */
void formats_read(struct reading *reading);

/* A torch zip, several in a row (a .distcp), or any other zip. */
void read_zip_file(struct reading *reading);
/* The one torch archive that fills this range of a .distcp. */
bool read_torch_item(struct reading *reading, uint64_t offset, uint64_t length);
/* Legacy torch, DCP metadata, or any other pickle. */
void read_pickle_file(struct reading *reading);
void read_safetensors(struct reading *reading);
void read_gguf(struct reading *reading);
/* A shard index, a Trainer's state, or any other JSON object. */
void read_json_file(struct reading *reading);

/* These are tried on a file of no known family. Each returns false if the file is not its kind. */
bool read_stand_in(struct reading *reading);
bool read_hdf5(struct reading *reading);
bool read_tar_file(struct reading *reading);
bool read_npy(struct reading *reading);
bool read_msgpack(struct reading *reading);
bool read_tf_index(struct reading *reading);
/* Notes whether a JSON object is a web server's error, or a pointer. */
void note_json_stand_in(struct reading *reading, const struct value *root);

/* Sums of this tell whether two sets of tensor names are equal, whatever their order. */
uint32_t tensor_name_hash(const char *name);

/* A file that starts with a pickle. */
#include "server/formats/dcp.h"
#include "server/formats/readers.h"
#include "server/formats/torch.h"

static const uint8_t legacy_magic[] = { 0x6c, 0xfc, 0x9c, 0x46, 0xf9, 0x20, 0x6a, 0xa8, 0x50, 0x19 };

void read_pickle_file(struct reading *reading)
{
    if (dcp_starts_metadata(reading)) {
        read_dcp_metadata(reading);
        return;
    }

    struct pickle pickle = { 0 };
    cursor_open(reading, 0, reading->source->size);
    pickle_read(reading, &pickle);
    if (pickle.root.kind == VALUE_BYTES && pickle.root.length == sizeof(legacy_magic) &&
        memcmp(pickle.root.text, legacy_magic, sizeof(legacy_magic)) == 0) {
        read_torch_legacy(reading);
    } else if (pickle.end <= PICKLE_SKIMMED && pickle.end_offset == reading->source->size) {
        reading_set(reading, "format", "pickle");
        reading_set(reading, "checked", "structure");
    }
    /* Anything else proves nothing: joblib, for one, puts raw arrays between the opcodes. */
}

/* A file of names for hops. Every address that it names can be found, and errors are plain text. */
#include "fuzz.h"
#include "host/name_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct rp_name_file file;
	struct rp_error err;

	if (rp_name_file_parse(&file, data, size, "names", &err)) {
		require_printable(err.text, strlen(err.text));
		return 0;
	}
	RP_EACH(entry, file.entries) {
		require(entry->name[0] && !strpbrk(entry->name, "#\r\n"));
		require(rp_name_file_find(&file, &entry->address) == entry->name);
	}
	rp_name_file_free(&file);
	return 0;
}

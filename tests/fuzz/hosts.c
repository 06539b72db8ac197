/* A hosts file. Each name that it yields is a plain word, and is there only once. */
#include "fuzz.h"
#include "host/host_list.h"

static void check_names(struct rp_host_list *list)
{
	size_t count = list->names.count;

	require(count <= RP_HOSTS_MAX);
	for (size_t i = 0; i < count; i++) {
		const char *name = list->names.at[list->by_name[i]].text;

		require_printable(name, strlen(name));
		require(name[0] && !strpbrk(name, " \n#[]"));
		if (i > 0)
			require(strcmp(list->names.at[list->by_name[i - 1]].text, name) < 0);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	FILE *file = fmemopen((void *)data, size, "r");
	struct rp_host_list list = { 0 };
	struct rp_error err;

	require(file);
	if (rp_host_list_read(&list, file, "hosts", &err))
		require_printable(err.text, strlen(err.text));
	check_names(&list);
	rp_list_free(&list.names.any);
	fclose(file);
	return 0;
}

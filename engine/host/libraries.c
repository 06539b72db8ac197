#include "host/libraries.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

static const struct link_map *library_at(const void *address)
{
	void *library = NULL;
	Dl_info unused;

	if (!dladdr1(address, &unused, &library, RTLD_DL_LINKMAP))
		return NULL;
	return library;
}

/* NULL stands for the program. */
static const struct link_map *library_named(const char *name)
{
	void *handle = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
	struct link_map *library = NULL;

	if (!handle)
		return NULL;
	dlinfo(handle, RTLD_DI_LINKMAP, (void *)&library);
	dlclose(handle);
	return library;
}

static void add_one(struct rp_libraries *set, const struct link_map *library)
{
	const void **added = (const void **)rp_list_add(&set->list);

	if (added)
		*added = library;
	else
		set->is_incomplete = true;
}

/* The loader relocates this address on most CPUs, but not on all. */
static const char *string_table(const struct link_map *library)
{
	uintptr_t address = 0;

	for (const ElfW(Dyn) *entry = library->l_ld; entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == DT_STRTAB)
			address = entry->d_un.d_ptr;
	if (address < library->l_addr)
		address += library->l_addr;
	return (const char *)address; /* NOLINT(performance-no-int-to-ptr) */
}

static void add_with_links(struct rp_libraries *set, const struct link_map *library)
{
	const char *strings;

	if (!library || !library->l_ld)
		return;
	add_one(set, library);
	strings = string_table(library);
	for (const ElfW(Dyn) *entry = library->l_ld; entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == DT_NEEDED)
			add_one(set, library_named(strings + entry->d_un.d_val));
}

void rp_libraries_add_at(struct rp_libraries *set, const void *address)
{
	add_with_links(set, library_at(address));
}

void rp_libraries_add_named(struct rp_libraries *set, const char *part)
{
	for (const struct link_map *library = library_named(NULL); library;
	     library = library->l_next)
		if (strstr(library->l_name, part))
			add_with_links(set, library);
}

bool rp_libraries_exclude(const struct rp_libraries *set, const void *address)
{
	const struct link_map *library = library_at(address);

	if (!library || set->is_incomplete)
		return false;
	RP_EACH(member, set->list)
		if (*member == library)
			return false;
	return true;
}

void rp_libraries_free(struct rp_libraries *set)
{
	rp_list_free(&set->list.any);
}

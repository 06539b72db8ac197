#include "cmd/tarball.h"

#include <archive.h>
#include <archive_entry.h>

static int open_archive(struct tarball *tarball)
{
	tarball->archive = archive_write_new();
	tarball->file = open_memstream(&tarball->content, &tarball->bytes);
	if (!tarball->archive || !tarball->file)
		return ARCHIVE_FATAL;
	if (archive_write_set_format_ustar(tarball->archive))
		return ARCHIVE_FATAL;
	if (archive_write_add_filter_gzip(tarball->archive))
		return ARCHIVE_FATAL;
	archive_write_set_bytes_in_last_block(tarball->archive, 1); /* no zeros after the gzip */
	return archive_write_open_FILE(tarball->archive, tarball->file);
}

void tarball_begin(struct tarball *tarball, const char *directory)
{
	*tarball = (struct tarball){ .directory = rp_phrase("%s", directory), .time = time(NULL) };
	tarball->has_failed = open_archive(tarball) != ARCHIVE_OK;
}

static bool write_entry(struct tarball *tarball, struct archive_entry *entry, const void *content,
			size_t bytes)
{
	archive_entry_set_filetype(entry, AE_IFREG);
	archive_entry_set_perm(entry, 0644);
	archive_entry_set_mtime(entry, tarball->time, 0);
	archive_entry_set_size(entry, (la_int64_t)bytes);
	if (archive_write_header(tarball->archive, entry))
		return false;
	return archive_write_data(tarball->archive, content, bytes) == (la_ssize_t)bytes;
}

void tarball_add(struct tarball *tarball, const char *name, const void *content, size_t bytes)
{
	struct archive_entry *entry = archive_entry_new();

	if (!entry || !content)
		tarball->has_failed = true;
	if (!tarball->has_failed) {
		archive_entry_copy_pathname(entry,
					    rp_phrase("%s/%s", tarball->directory.s, name).s);
		tarball->has_failed = !write_entry(tarball, entry, content, bytes);
	}
	archive_entry_free(entry);
}

bool tarball_finish(struct tarball *tarball)
{
	if (archive_write_free(tarball->archive))
		tarball->has_failed = true;
	if (tarball->file && fclose(tarball->file))
		tarball->has_failed = true;
	return !tarball->has_failed;
}

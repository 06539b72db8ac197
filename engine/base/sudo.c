#include "base/sudo.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/number.h"

static bool read_id(const char *variable, uint64_t *id)
{
	const char *text = secure_getenv(variable);

	return text && rp_parse_integer(text, id);
}

bool rp_runs_through_sudo(void)
{
	uint64_t user;

	return geteuid() == 0 && read_id("SUDO_UID", &user) && user != 0;
}

void rp_give_to_sudo_user(int fd, const char *path)
{
	struct stat directory;
	uint64_t user, group;
	char copy[PATH_MAX];

	if (geteuid() != 0 || !read_id("SUDO_UID", &user) || !read_id("SUDO_GID", &group))
		return;
	snprintf(copy, sizeof(copy), "%s", path);
	if (stat(dirname(copy), &directory) || directory.st_uid != user)
		return;
	if (fchown(fd, (uid_t)user, (gid_t)group))
		errno = 0; /* the file is still good, and stays root's */
}

FILE *rp_create_file(const char *path)
{
	FILE *file = fopen(path, "wxe");

	if (!file)
		return fopen(path, "we");
	rp_give_to_sudo_user(fileno(file), path);
	return file;
}

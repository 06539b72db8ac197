#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <pwd.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/stop.h"
#include "base/sudo.h"
#include "meeting/launcher.h"

#define TOKEN_BYTES_MIN 8
#define TOKEN_BYTES_MAX 4096
#define RANDOM_BYTES	32
#define UTF8_BOM	"\xef\xbb\xbf"
#define OR_SET_TOKEN	"set RDMAPKT_TOKEN to the same value for all tasks."

/* An NFS client may remember for a while that the file was not there. */
#define OPEN_ATTEMPTS 50
#define OPEN_PAUSE_US 100000

int rp_meeting_start_sodium(struct rp_error *err)
{
	if (sodium_init() < 0)
		return rp_fail(err, EIO, "libsodium cannot start. Check that /dev/urandom exists.");
	return 0;
}

static int derive_key(const char *token, size_t bytes, const char *source, struct rp_secret *secret,
		      struct rp_error *err)
{
	if (bytes >= strlen(UTF8_BOM) && memcmp(token, UTF8_BOM, strlen(UTF8_BOM)) == 0) {
		token += strlen(UTF8_BOM);
		bytes -= strlen(UTF8_BOM);
	}
	while (bytes && isspace((unsigned char)token[bytes - 1]))
		bytes--;
	while (bytes && isspace((unsigned char)token[0])) {
		token++;
		bytes--;
	}
	if (bytes < TOKEN_BYTES_MIN)
		return rp_fail(err, EINVAL,
			       "The secret in %.200s has %zu characters, and needs at least %d. "
			       "Make one with: head -c 24 /dev/urandom | base64",
			       source, bytes, TOKEN_BYTES_MIN);
	crypto_generichash(secret->key, sizeof(secret->key), (const uint8_t *)token, bytes, NULL,
			   0);
	return 0;
}

static int find_file(char path[PATH_MAX], struct rp_error *err)
{
	const char *base = getenv("XDG_CONFIG_HOME");
	const char *below = "";

	if (!base || base[0] != '/') {
		base = getenv("HOME");
		below = "/.config";
	}
	if (!base || base[0] != '/') {
		const struct passwd *user = getpwuid(geteuid());

		if (!user)
			return rp_fail(err, ENOENT,
				       "This user has no home directory to keep the secret in. Set "
				       "HOME, or " OR_SET_TOKEN);
		base = user->pw_dir;
	}
	if (snprintf(path, PATH_MAX, "%s%s/rdmapkt/token", base, below) >= PATH_MAX)
		return rp_fail(
			err, ENAMETOOLONG,
			"The path of the home directory is too long. Shorten it, or " OR_SET_TOKEN);
	return 0;
}

static int make_directory(const char *path)
{
	int fd;

	if (mkdir(path, S_IRWXU))
		return errno == EEXIST ? 0 : -errno;
	fd = open(path, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0)
		return -errno;
	rp_give_to_sudo_user(fd, path);
	close(fd);
	return 0;
}

/* The file's directory and the one above it, but never the home itself. */
static int make_directories(const char *path)
{
	char inner[PATH_MAX], outer[PATH_MAX];

	snprintf(inner, sizeof(inner), "%.*s", (int)(strrchr(path, '/') - path), path);
	snprintf(outer, sizeof(outer), "%.*s", (int)(strrchr(inner, '/') - inner), inner);
	make_directory(outer);
	return make_directory(inner);
}

static int write_random_token(int fd)
{
	uint8_t random[RANDOM_BYTES];
	char text[2 * RANDOM_BYTES + 1];

	randombytes_buf(random, sizeof(random));
	sodium_bin2hex(text, sizeof(text), random, sizeof(random));
	if (dprintf(fd, "%s\n", text) < 0 || fsync(fd))
		return -errno;
	return 0;
}

/* link() never replaces a file and is atomic on NFS too, so all tasks get the first one's token. */
static int publish(const char *draft, const char *path)
{
	if (link(draft, path) == 0 || errno == EEXIST)
		return 0;
	/* Some file systems have no hard links. */
	if (renameat2(AT_FDCWD, draft, AT_FDCWD, path, RENAME_NOREPLACE) == 0 || errno == EEXIST)
		return 0;
	return -errno;
}

static int make_file(const char *path)
{
	char draft[PATH_MAX + sizeof(".XXXXXX")];
	int result = make_directories(path);
	int fd;

	if (result)
		return result;
	snprintf(draft, sizeof(draft), "%s.XXXXXX", path);
	fd = mkostemp(draft, O_CLOEXEC);
	if (fd < 0)
		return -errno;
	rp_give_to_sudo_user(fd, draft);
	result = write_random_token(fd);
	close(fd);
	if (!result)
		result = publish(draft, path);
	unlink(draft);
	return result;
}

/* Returns the descriptor, or a negative errno. */
static int open_or_make(const char *path)
{
	for (int attempt = 0; attempt < OPEN_ATTEMPTS && !rp_stop_requested(); attempt++) {
		int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
		int result;

		if (fd >= 0)
			return fd;
		if (errno != ENOENT)
			return -errno;
		if (attempt > 0)
			usleep(OPEN_PAUSE_US);
		result = make_file(path);
		if (result)
			return result;
	}
	return -ENOENT;
}

static int read_file(int fd, const char *path, struct rp_secret *secret, struct rp_error *err)
{
	char token[TOKEN_BYTES_MAX];
	struct stat status;
	ssize_t bytes;
	int result;

	if (fstat(fd, &status) || !S_ISREG(status.st_mode) || status.st_size > TOKEN_BYTES_MAX)
		return rp_fail(err, EINVAL,
			       "%.200s is not a file of at most %d bytes. Remove it, and a new "
			       "secret will be made.",
			       path, TOKEN_BYTES_MAX);
	if (status.st_mode & (S_IRWXG | S_IRWXO))
		return rp_fail(
			err, EACCES,
			"Other users have access to the secret in %.180s (mode %03o). Remove "
			"the file to get a new secret, or run: chmod 600 %.180s",
			path, status.st_mode & ACCESSPERMS, path);
	bytes = read(fd, token, sizeof(token));
	if (bytes < 0)
		return rp_fail(err, EIO, "%.200s cannot be read: %s. Repair that, or " OR_SET_TOKEN,
			       path, strerror(errno));
	result = derive_key(token, (size_t)bytes, path, secret, err);
	sodium_memzero(token, sizeof(token));
	return result;
}

int rp_secret_read(struct rp_secret *secret, struct rp_error *err)
{
	const char *token = getenv("RDMAPKT_TOKEN");
	int result = rp_meeting_start_sodium(err);
	char path[PATH_MAX];
	int fd;

	if (result)
		return result;
	if (token)
		return derive_key(token, strlen(token), "RDMAPKT_TOKEN", secret, err);
	result = find_file(path, err);
	if (result)
		return result;
	fd = open_or_make(path);
	if (fd < 0)
		return rp_fail(
			err, -fd,
			"The secret cannot be kept in %.200s: %s. Repair that, or " OR_SET_TOKEN,
			path, strerror(-fd));
	result = read_file(fd, path, secret, err);
	close(fd);
	return result;
}

#include "cli/fetch.h"

#include <dirent.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/output.h"
#include "base/text.h"

#define HOST_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-"
/* Below this, the digits after a colon are more likely minutes or a count. */
#define LOWEST_PORT 80
#define CONNECT_SECONDS 10

static bool has_scheme(const char *operand)
{
	return starts_with(operand, "http://") || starts_with(operand, "https://");
}

/*
 * Whether HOST has a profile's file extension, or a local file's name starts with HOST and a colon.
 */
static bool resembles_a_file(const char *host, size_t length)
{
	static const char *const extensions[] = { ".prof", ".heap", ".gz",     ".pb", ".pprof",
						  ".raw",  ".out",  ".bundle", ".txt" };
	DIR *directory = opendir(".");
	bool found = false;

	for (size_t i = 0; i < COUNT_OF(extensions); i++)
		found |= memmem(host, length, extensions[i], strlen(extensions[i])) ==
			 host + length - strlen(extensions[i]);
	for (const struct dirent *entry; directory && !found && (entry = readdir(directory));)
		found = strncmp(entry->d_name, host, length + 1) == 0;
	if (directory)
		closedir(directory);
	return found;
}

bool fetch_applies(const char *operand)
{
	size_t length = *operand == '[' ? strspn(operand, "[0123456789abcdefABCDEF:.") + 1
					: strspn(operand, HOST_LETTERS);
	struct stat status;
	char *rest;

	if (lstat(operand, &status) == 0)
		return false;
	if (has_scheme(operand))
		return true;
	if (!length || length > strlen(operand) || operand[length] != ':' || *operand == '.' ||
	    !strchr("123456789", operand[length + 1]))
		return false;

	unsigned long port = strtoul(operand + length + 1, &rest, 10);

	return port >= LOWEST_PORT && port <= UINT16_MAX &&
	       (!*rest || strcmp(rest, "/") == 0 || (*rest == '/' && strstr(rest, "/pprof/"))) &&
	       !resembles_a_file(operand, length);
}

#ifdef HAVE_CURL
#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <dlfcn.h>

#define LOAD(library, name)                                                                        \
	__typeof__(curl_##name) *name = (__typeof__(name))dlsym(library, "curl_" #name)

static const char *url_of(struct pool *pool, const char *operand, unsigned seconds)
{
	const char *url = pool_format(pool, "%s%s", has_scheme(operand) ? "" : "http://", operand);
	const char *host = strstr(url, "//") + 2, *query = strchrnul(host, '?');
	const char *path = pool_intern_bytes(pool, url, (size_t)(query - url));

	if (ends_with(strchrnul(strstr(path, "//") + 2, '/'), "/pprof/"))
		path = pool_format(pool, "%sprofile", path);
	else if (ends_with(path, "/"))
		path = pool_format(pool, "%spprof/profile", path);
	else if (host + strcspn(host, "/?") == query)
		path = pool_format(pool, "%s/pprof/profile", path);
	if (strstr(query, "seconds=") || !(ends_with(path, "/profile") || ends_with(path, "/wall")))
		return pool_format(pool, "%s%s", path, query);
	return pool_format(pool, "%s%s%cseconds=%u", path, query, *query ? '&' : '?', seconds);
}

static size_t receive(char *data, size_t one, size_t size, void *arg)
{
	byte_buffer *contents = arg;

	if (one * size > FETCH_LIMIT - contents->count)
		return 0;
	buffer_append(contents, (struct bytes){ (const uint8_t *)data, one * size });
	return one * size;
}

static bool download(void *library, const char *url, long seconds, byte_buffer *contents,
		     struct error *err)
{
	LOAD(library, easy_init);
	LOAD(library, easy_setopt);
	LOAD(library, easy_perform);
	LOAD(library, easy_getinfo);
	LOAD(library, easy_cleanup);
	char reason[CURL_ERROR_SIZE] = "";
	CURL *curl = easy_init();
	long status = 0;

	easy_setopt(curl, CURLOPT_URL, url);
	easy_setopt(curl, CURLOPT_USERAGENT, "crossprof/" CROSSPROF_VERSION);
	easy_setopt(curl, CURLOPT_TIMEOUT, seconds);
	easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
	easy_setopt(curl, CURLOPT_MAXFILESIZE_LARGE, (curl_off_t)FETCH_LIMIT);
	easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
	easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
	easy_setopt(curl, CURLOPT_WRITEDATA, contents);
	easy_setopt(curl, CURLOPT_ERRORBUFFER, reason);

	CURLcode result = easy_perform(curl);

	easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
	easy_cleanup(curl);
	if (result == CURLE_WRITE_ERROR || result == CURLE_FILESIZE_EXCEEDED)
		return fail(err, "%s: the answer is larger than the limit of %zu MiB", url,
			    FETCH_LIMIT >> 20);
	if (result == CURLE_OPERATION_TIMEDOUT)
		return fail(err, "%s: %s. --timeout sets how long to wait", url, reason);
	if (result != CURLE_OK)
		return fail(err, "%s: %s", url, reason);
	return status / 100 == 2 || fail(err,
					 "%s: the server answers %ld, and redirects are not "
					 "followed; give the final URL",
					 url, status);
}

static void keep_copy(struct pool *pool, struct bytes contents, struct notices *notices)
{
	const char *given = getenv("PPROF_TMPDIR"), *home = getenv("HOME");
	const char *directory =
		given && *given ? given : pool_format(pool, "%s/pprof", home ? home : ".");
	const char *path = pool_format(
		pool, "%s/crossprof.%lld.%d.%llx.prof", directory, (long long)time(NULL),
		(int)getpid(),
		(unsigned long long)(hash_bytes(contents.data, contents.size) & 0xffff));
	struct output output;
	struct error err;

	mkdir(directory, 0777);

	bool kept = output_open(&output, path, &err);

	if (kept) {
		fwrite(contents.data, 1, contents.size, output.file);
		kept = output_close(&output, true, &err);
	}
	if (kept)
		notice(notices, "the fetched profile is kept as %s", path);
	else
		notice(notices, "no copy of the fetched profile is kept: %s", err.text);
}

bool fetch_profile(const char *operand, unsigned seconds, unsigned timeout, byte_buffer *contents,
		   struct notices *notices, struct error *err)
{
	/* libcurl is loaded on demand, since its TLS libraries would slow down every start. */
	void *library = dlopen("libcurl.so.4", RTLD_NOW);
	struct pool pool = { 0 };
	const char *url = url_of(&pool, operand, seconds), *asked = strstr(url, "seconds=");
	unsigned long running = asked ? strtoul(asked + strlen("seconds="), NULL, 10) : 0;

	*contents = (byte_buffer){ 0 };
	library = library ? library : dlopen("libcurl-gnutls.so.4", RTLD_NOW);

	bool fetched =
		library ? download(library, url,
				   (long)MIN(running, INT32_MAX / 2000) +
					   (long)MIN(timeout, INT32_MAX / 2000),
				   contents, err)
			: fail(err, "%s: fetching a profile needs the package libcurl4", operand);

	if (fetched && !contents->count)
		fetched = fail(err, "%s: the answer is empty", url);
	if (fetched)
		keep_copy(&pool, (struct bytes){ contents->at, contents->count }, notices);
	pool_deinit(&pool);
	return fetched;
}
#else
bool fetch_profile(const char *operand, unsigned seconds UNUSED, unsigned timeout UNUSED,
		   byte_buffer *contents, struct notices *notices UNUSED, struct error *err)
{
	*contents = (byte_buffer){ 0 };
	return fail(err,
		    "%s: fetching a profile needs libcurl: install libcurl4-openssl-dev and build "
		    "crossprof again",
		    operand);
}
#endif

#include "sysroot/debuginfod.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

typedef void *client_begin(void);
typedef int client_find(void *client, const unsigned char *id, int id_size, char **path);
typedef void client_end(void *client);

const char *debuginfod_fetch(struct bytes build_id, bool debug_file, struct pool *pool,
			     struct notices *notices)
{
	const char *urls = getenv("DEBUGINFOD_URLS"), *kept = NULL;

	if (!urls || !*urls) {
		notice(notices, "--debuginfod has no server to ask: set DEBUGINFOD_URLS");
		return NULL;
	}

	/* Loaded only now: it brings in libcurl and TLS, which would slow down every start. */
	void *library = dlopen("libdebuginfod.so.1", RTLD_NOW);

	if (!library) {
		notice(notices, "--debuginfod needs the package libdebuginfod1");
		return NULL;
	}

	client_begin *begin = (client_begin *)dlsym(library, "debuginfod_begin");
	client_find *find = (client_find *)dlsym(
		library, debug_file ? "debuginfod_find_debuginfo" : "debuginfod_find_executable");
	client_end *end = (client_end *)dlsym(library, "debuginfod_end");
	void *client = begin && find && end ? begin() : NULL;
	char *path = NULL;
	int result = client ? find(client, build_id.data, (int)build_id.size, &path) : -ENOSYS;

	if (result >= 0) {
		kept = pool_intern(pool, path);
		close(result);
	} else if (result != -ENOENT) {
		notice(notices, "debuginfod at %s: %s", urls, strerror(-result));
	}
	free(path);
	if (client)
		end(client);
	return kept;
}

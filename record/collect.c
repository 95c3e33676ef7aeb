/* Brings the recording's files to the host. */
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/output.h"
#include "base/text.h"
#include "interrupts.h"
#include "script.h"
#include "session.h"

/* An agent checks its lease at least five times a second. */
#define QUIET_SECONDS 0.3
#define SETTLING_SECONDS 15
#define MAX_ROUNDS 4

static bool list(struct session *session, struct bytes *listing, struct error *err)
{
	const int status = link_ask_for(&session->link, listing, "list_files");

	if (status == NO_ANSWER)
		return link_fail(&session->link, err);
	/* The shell of an earlier link removes a directory that has no files. */
	return !status || session->was_adopted ||
	       fail(err, "%s: something has removed %s", session->link.board, session->directory);
}

/* Listings are interned, so equal ones have one address. */
bool collect_settle(struct session *session, struct error *err)
{
	struct link *link = &session->link;
	const double deadline = seconds_now() + SETTLING_SECONDS;
	struct bytes first, earlier, latest;

	if (!list(session, &first, err))
		return false;
	console_status(&session->console, "finishing the recording");
	link_send(link, "stop");
	for (latest = first; seconds_now() < deadline;) {
		const struct news *news = &link->replies.news;

		for (const double end = seconds_now() + QUIET_SECONDS;
		     seconds_now() < end && link_is_up(link);)
			link_step(link, -1);
		earlier = latest;
		if (!list(session, &latest, err))
			return false;

		const bool is_running = news->has_started && !news->has_ended;
		const bool awaits_dump = is_running && session->plan.heap &&
					 (!news->is_abandoned || !first.size) &&
					 latest.data == first.data;
		const bool is_writing =
			is_running && strstr((const char *)latest.data, " .crossprof-");

		if (latest.data == earlier.data && !awaits_dump && !is_writing)
			break;
	}
	return true;
}

static bool is_unfinished(const char *name)
{
	return starts_with(name, ".crossprof-");
}

/* The folder may be the user's own, so the board must not get to replace just any file in it. */
static bool is_profile_name(const char *name)
{
	return !is_unfinished(name) && (strstr(name, ".prof") || ends_with(name, ".heap") ||
					ends_with(name, ".crash") || strstr(name, ".backtrace"));
}

static const char *board_path(struct session *session, const char *name)
{
	return script_word(session->pool,
			   pool_format(session->pool, "%s/files/%s", session->directory, name));
}

static const char *host_path(struct session *session, const char *name)
{
	/* A finding is named after its program, and crossprof passes over hidden files. */
	if (*name == '.')
		name = pool_format(session->pool, "_%s", name);
	return strcmp(session->plan.folder, ".") == 0 && *name != '-'
		       ? name
		       : pool_format(session->pool, "%s/%s", session->plan.folder, name);
}

/* Stores how many bytes have arrived, or UINT64_MAX if the board could not read the file. */
static bool fetch(struct session *session, const struct board_file *file, uint64_t *size,
		  struct error *err)
{
	const char *path = host_path(session, file->name);
	struct output output;

	console_status(&session->console, "fetching %" PRIu64 " KiB", (file->size + 1023) / 1024);
	if (!output_open(&output, path, err))
		return false;

	const int status =
		link_ask(&session->link, output.file,
			 pool_format(session->pool, "cat %s", board_path(session, file->name)));

	*size = status ? UINT64_MAX : (uint64_t)ftello(output.file);
	/* The board's copy is about to be removed. */
	if (fflush(output.file) == 0)
		fsync(fileno(output.file));
	if (status == NO_ANSWER)
		link_fail(&session->link, err);
	return output_close(&output, !status, err) || status > 0;
}

/* `sizes` leads from a name to how many bytes the host has of that file, plus one. */
static bool is_whole(const struct map *sizes, const struct board_file *file)
{
	return map_get(sizes, (uintptr_t)file->name, 0).number == file->size + 1;
}

/* Fetches until a listing shows nothing new, and leaves that listing in `files`. */
static bool fetch_all(struct session *session, board_files *files, struct map *sizes,
		      string_list *names, struct error *err)
{
	bool has_fetched = true;

	for (unsigned round = 0; has_fetched; round++) {
		struct bytes listing;

		if (!list(session, &listing, err))
			return false;
		files->count = 0;
		replies_read_files(listing, session->pool, files);
		has_fetched = false;
		EACH (file, *files) {
			uint64_t size;

			if (round == MAX_ROUNDS || !is_profile_name(file->name) ||
			    is_whole(sizes, file))
				continue;
			if (!fetch(session, file, &size, err))
				return false;
			has_fetched = true;
			if (size == UINT64_MAX)
				continue;

			union map_value *slot = map_slot(sizes, (uintptr_t)file->name, 0);

			if (!slot->number)
				*PUSH(*names) = file->name;
			slot->number = size + 1;
		}
	}
	return true;
}

bool collect_profiles(struct session *session, struct error *err)
{
	board_files files = { 0 };
	struct map sizes = { 0 };
	string_list names = { 0 };
	const bool has_all = fetch_all(session, &files, &sizes, &names, err);

	EACH (file, files) {
		session->lacks_files |= is_profile_name(file->name) && !is_whole(&sizes, file);
		if (has_all && is_whole(&sizes, file))
			link_send(&session->link, "rm -f %s", board_path(session, file->name));
		else if (has_all && !is_unfinished(file->name))
			console_say(&session->console, "%s %s, so it stays on the board",
				    file->name,
				    is_profile_name(file->name) ? "was not fetched whole"
								: "is not named like a profile");
	}
	EACH (name, names) {
		const char *path = host_path(session, *name);
		const enum folder_sort sort = folder_sort_of(path);

		*PUSH(session->files[sort < FOLDER_SORTS ? sort : FOLDER_CPU]) = path;
	}
	RELEASE(names);
	RELEASE(files);
	map_deinit(&sizes);
	return has_all;
}

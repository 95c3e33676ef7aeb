/* One run of crossprof-record, and its steps in their order. Each step has a file. */
#pragma once

#include "cli/folder.h"
#include "link.h"
#include "plan.h"

struct session {
	struct plan plan;
	struct pool *pool;
	struct console console;
	struct link link;
	const char *directory;           /* On the board. Null until there is one. */
	bool was_stopped;                /* The recording did not end by itself. */
	bool was_adopted;                /* The link that started the recording is gone. */
	bool lacks_files;                /* A profile could not be fetched whole. */
	string_list files[FOLDER_SORTS]; /* The profiles on the host. */
	string_list search_words;        /* What makes crossprof find the binaries. */
};

/* Finds what is wrong with the report's flags and files, before anything is recorded. */
bool report_check(struct session *session, struct error *err);

/* Chooses the agent, finds a place for it on the board, and copies it there. */
bool deploy_agent(struct session *session, struct error *err);

/* Instead of that and the next step, takes up the directory of an earlier link. */
bool deploy_adopt(struct session *session, const char *directory, struct error *err);

/* Moves away the files on the host that reports would take for a part of the new run. */
void earlier_put_aside(struct session *session);

/* Runs the agent until the recording ends. */
bool run_recording(struct session *session, struct error *err);

/* Does after an interrupt what run_recording() does, for an agent that an earlier link started. */
bool run_finish_adopted(struct session *session, struct error *err);

/* Says that the program has not ended, and how to end it. */
void run_mention_program(struct session *session);

/* Makes the recording end, and waits until its files have stopped changing. */
bool collect_settle(struct session *session, struct error *err);

/* Fetches the profiles, and removes from the board those that have arrived whole. */
bool collect_profiles(struct session *session, struct error *err);

/* Pulls the binaries and the maps of generated code that the host lacks. The report can do without
 * them, so a failure is only mentioned. */
void libraries_pull(struct session *session);

/* Runs crossprof, and says how to make other reports. Returns crossprof's exit status. */
int report_write_first(struct session *session);

/* Adds the arguments that make crossprof read the files of one sort. */
void report_list_inputs(const struct session *session, enum folder_sort sort, string_list *words);

/* Adds the flags for crossprof and the binaries, as they would be given to crossprof-record. */
void report_list_given(const struct session *session, string_list *words);

/* Whether the signal that stopped the recording has ended ssh too, as that of `timeout` does. */
bool rescue_is_due(const struct session *session);

/* Opens a new link, and leaves the recording ready for collect_profiles(). */
bool rescue_reconnect(struct session *session, struct error *err);

/* Says where on the board the recording is, and which command finishes the run. */
void rescue_advise(struct session *session);

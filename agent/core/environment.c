#include "core/environment.h"

#include <sys/auxv.h>

#include "core/log.h"
#include "core/sys.h"
#include "core/text.h"

/* Used directly: bash and others replace getenv and setenv with versions that do not work yet. */
extern char **environ;

/* The prefix of our own VARIABLE_USE_PID. It tells child programs to add their pid when the user
 * has set the usual variable to false, since that value must not be changed. */
#define OWN_PREFIX "CROSSPROF_"

const char *environment_get(const char *name)
{
	for (char **entry = environ; entry && *entry; entry++) {
		const char *rest = text_after(*entry, name);

		if (rest && *rest == '=')
			return getauxval(AT_SECURE) ? NULL : rest + 1;
	}
	return NULL;
}

static const char *get_filled(const char *name)
{
	const char *value = environment_get(name);

	return value && *value ? value : NULL;
}

/* Too large a number becomes UINT64_MAX. */
static bool parse_number(const char *text, uint64_t *value)
{
	const char *hex = text_after(text, "0x"), *start = hex ? hex : text, *at = start;

	*value = text_parse_wide(&at, hex ? 16 : 10);
	if (at == start)
		return false;
	if (at - start > (hex ? 16 : 19))
		*value = UINT64_MAX;
	for (unsigned i = 0; i < 3; i++)
		if ((*at | 0x20) == "kmg"[i]) {
			unsigned shift = 10 * (i + 1);

			*value = *value >> (64 - shift) ? UINT64_MAX : *value << shift;
			return !at[1];
		}
	return !*at;
}

uint64_t environment_size(const char *name, uint32_t least, uint64_t most, uint64_t fallback)
{
	const char *text = get_filled(name);
	char upper[16] = "up";
	uint64_t value;

	if (!text)
		return fallback;
	if (parse_number(text, &value) && value >= least && value <= most)
		return value;
	if (most <= UINT32_MAX)
		text_format(upper, sizeof(upper), "to %u", (uint32_t)most);
	log_problem("%s=%s is ignored: it takes a whole number from %u %s%s", name, text, least,
		    upper, most >> 20 && most != UINT64_MAX ? ", which may end in K, M or G" : "");
	return fallback;
}

uint64_t environment_duration(const char *name)
{
	const char *text = get_filled(name), *at = text;

	if (!text)
		return 0;

	uint64_t value = SECONDS(text_parse(&at, 10));
	bool fits = at - text <= 9;

	if (*at == '.') {
		uint32_t unit = 100000;

		for (at++; text_is_digit(*at); at++, unit /= 10)
			value += (uint64_t)(*at - '0') * unit;
	}
	if (fits && !*at)
		return value;
	log_problem("%s=%s is ignored: it takes seconds, such as 30 or 0.5", name, text);
	return 0;
}

static void set_to_one(const char *name)
{
	size_t count = 0, size = text_length(name) + sizeof("=1");

	while (environ[count])
		count++;

	char **grown = sys_allocate((count + 2) * sizeof(*grown) + size);

	if (!grown)
		return;
	__builtin_memcpy(grown, environ, count * sizeof(*grown));
	grown[count] = (char *)(grown + count + 2);
	text_format(grown[count], size, "%s=1", name);
	environ = grown;
}

/* Finds the MPI or Slurm rank. Returns true if a job launcher is present but gives no rank, so that
 * the pid must tell the files apart. */
static bool find_rank(const char **kind, const char **rank)
{
	*kind = ".rank-";
	*rank = get_filled("PMIX_RANK");
	if (*rank)
		return false;
	if (get_filled("SLURM_JOB_ID")) {
		*kind = ".slurmid-";
		*rank = get_filled("SLURM_PROCID");
		return !*rank;
	}
	if (get_filled("OMPI_HOME"))
		return true;
	*rank = get_filled("PMI_RANK");
	return false;
}

bool environment_output(const char *variable, char *name, size_t size, bool *add_pid)
{
	const char *value = get_filled(variable), *kind, *rank;
	char own_flag[64];
	const char *flag = own_flag + sizeof(OWN_PREFIX) - 1;

	if (!value)
		return false;
	text_format(own_flag, sizeof(own_flag), OWN_PREFIX "%s_USE_PID", variable);
	*add_pid = find_rank(&kind, &rank) || environment_is_true(environment_get(flag)) ||
		   environment_get(own_flag);
	if (!*add_pid)
		set_to_one(environment_get(flag) ? own_flag : flag);
	text_format(name, size, "%s%s%s", value, rank ? kind : "", rank ? rank : "");
	return true;
}
